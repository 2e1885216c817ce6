/* The part of CPython's stable ABI, as of 3.11, that module.c uses.
 *
 * Python.h is written for one platform, and many machines do not have it. With these instead, any
 * machine can build the kernel for any other. tests/test_packaging.py compares the two.
 */
#pragma once

#include <stddef.h>

#if defined(_WIN32)
/* setup.py links each name that follows this word to python3.dll. */
#define PYTHON_API extern __declspec(dllimport)
#define PyMODINIT_FUNC __declspec(dllexport) PyObject *
#else
#define PYTHON_API extern
#define PyMODINIT_FUNC __attribute__((visibility("default"))) PyObject *
#endif

enum { PYTHON_ABI_VERSION = 3 };
enum { METH_VARARGS = 1, METH_NOARGS = 4, METH_O = 8 };
enum { PyBUF_STRIDES = 0x18 };

typedef ptrdiff_t Py_ssize_t;
typedef struct _object PyObject;
typedef struct _ts PyThreadState;

typedef struct {
    void *buf;
    PyObject *obj;
    Py_ssize_t len, itemsize;
    int readonly, ndim;
    char *format;
    Py_ssize_t *shape, *strides, *suboffsets;
    void *internal;
} Py_buffer;

typedef struct {
    const char *ml_name;
    PyObject *(*ml_meth)(PyObject *module, PyObject *arguments);
    int ml_flags;
    const char *ml_doc;
} PyMethodDef;

typedef struct {
    struct {
        Py_ssize_t ob_refcnt;
        void *ob_type, *m_init;
        Py_ssize_t m_index;
        PyObject *m_copy;
    } m_base;
    const char *m_name, *m_doc;
    Py_ssize_t m_size;
    PyMethodDef *m_methods;
    void *m_slots, *m_traverse, *m_clear, *m_free;
} PyModuleDef;

#define PyModuleDef_HEAD_INIT {.ob_refcnt = 1}

PYTHON_API PyObject *PyExc_ValueError;
PYTHON_API int PyArg_ParseTuple(PyObject *, const char *, ...);
PYTHON_API void PyBuffer_Release(Py_buffer *);
PYTHON_API char *PyByteArray_AsString(PyObject *);
PYTHON_API PyObject *PyErr_Format(PyObject *, const char *, ...);
PYTHON_API PyObject *PyErr_NoMemory(void);
PYTHON_API void PyEval_RestoreThread(PyThreadState *);
PYTHON_API PyThreadState *PyEval_SaveThread(void);
PYTHON_API PyObject *PyList_New(Py_ssize_t);
PYTHON_API int PyList_SetItem(PyObject *, Py_ssize_t, PyObject *);
PYTHON_API PyObject *PyLong_FromVoidPtr(void *);
PYTHON_API PyObject *PyModule_Create2(PyModuleDef *, int);
PYTHON_API int PyObject_GetBuffer(PyObject *, Py_buffer *, int);
PYTHON_API PyObject *Py_BuildValue(const char *, ...);
PYTHON_API void Py_DecRef(PyObject *);
