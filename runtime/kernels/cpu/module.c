/* The Python module. It runs tables of jobs with the GIL released. */
#include "jobs.h"
#include "python_abi.h"

static PyObject *run_table(PyObject *args, size_t size, Run run) {
    int isa, threads, failed;
    Py_buffer table;
    PyObject *flag = NULL;
    if (!PyArg_ParseTuple(args, "iy*i|Y", &isa, &table, &threads, &flag)) return NULL;
    const volatile char *abandoned = flag ? PyByteArray_AsString(flag) : "";
    if (isa < 0 || isa >= isa_count || table.len % size) {
        PyBuffer_Release(&table);
        return PyErr_Format(PyExc_ValueError, "the kernel is out of date: reinstall Legato");
    }
    PyThreadState *state = PyEval_SaveThread();
    failed = run_jobs(isas[isa], run, table.buf, table.len, size, threads, abandoned);
    PyEval_RestoreThread(state);
    PyBuffer_Release(&table);
    return failed ? PyErr_NoMemory() : Py_BuildValue("");
}

static PyObject *convolve(PyObject *module, PyObject *args) {
    return run_table(args, sizeof(Conv), run_conv);
}

static PyObject *normalize(PyObject *module, PyObject *args) {
    return run_table(args, sizeof(Norm), run_norm);
}

static PyObject *attend(PyObject *module, PyObject *args) {
    return run_table(args, sizeof(Attention), run_attention);
}

static PyObject *convolve_whole(PyObject *module, PyObject *args) {
    return run_table(args, sizeof(WholeConv), run_convolve_whole);
}

static PyObject *fit(PyObject *module, PyObject *args) {
    return run_table(args, sizeof(Fit), run_fit);
}

static PyObject *recur(PyObject *module, PyObject *args) {
    return run_table(args, sizeof(Recurrence), run_recur);
}

static PyObject *transform(PyObject *module, PyObject *args) {
    return run_table(args, sizeof(Operation), run_transform);
}

static PyObject *dot(PyObject *module, PyObject *args) {
    return run_table(args, sizeof(Dots), run_dot);
}

static PyObject *instruction_sets(PyObject *module, PyObject *unused) {
    PyObject *list = PyList_New(isa_count);
    for (int n = 0; list && n < isa_count; n++) {
        PyObject *item = Py_BuildValue("si", isas[n]->name, isas[n]->lanes);
        if (!item || PyList_SetItem(list, n, item)) {
            Py_DecRef(list);
            return NULL;
        }
    }
    return list;
}

/* numpy's own ways to ask take as long as a small layer. */
static PyObject *address(PyObject *module, PyObject *array) {
    Py_buffer view;
    if (PyObject_GetBuffer(array, &view, PyBUF_STRIDES)) return NULL;
    PyObject *number = PyLong_FromVoidPtr(view.buf);
    PyBuffer_Release(&view);
    return number;
}

static PyMethodDef methods[] = {
    {"address", address, METH_O, NULL},
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {"convolve", convolve, METH_VARARGS, NULL},
    {"normalize", normalize, METH_VARARGS, NULL},
    {"attend", attend, METH_VARARGS, NULL},
    {"convolve_whole", convolve_whole, METH_VARARGS, NULL},
    {"fit", fit, METH_VARARGS, NULL},
    {"recur", recur, METH_VARARGS, NULL},
    {"transform", transform, METH_VARARGS, NULL},
    {"dot", dot, METH_VARARGS, NULL},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_kernel", NULL, -1, methods};

PyMODINIT_FUNC PyInit__kernel(void) {
    find_isas();
    return PyModule_Create2(&definition, PYTHON_ABI_VERSION);
}
