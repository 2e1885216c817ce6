/* The Python module. It runs tables of jobs with the GIL released, and trusts their addresses. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "kernel.h"

static const Isa *isas[3];
static int isa_count;

static void find_isas(void) {
    isa_count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f")) isas[isa_count++] = &isa_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        isas[isa_count++] = &isa_avx2;
#endif
    isas[isa_count++] = &isa_portable;
}

/* Copies rows [first, stop) between each output and its ring, where row r is at r % capacity. */
static void copy_ring(const Conv *job, int64_t first, int64_t stop, int saving) {
    for (int n = 0; n < 2; n++) {
        if (!job->rings[n]) continue;
        for (int64_t row = first, count; row < stop; row += count) {
            count = min64(stop - row, job->capacity - row % job->capacity);
            float *held = job->outputs[n] + (row - job->origin) * job->columns;
            float *kept = job->rings[n] + row % job->capacity * job->columns;
            memcpy(saving ? kept : held, saving ? held : kept,
                   sizeof(float) * count * job->columns);
        }
    }
}

static int run_conv(const Isa *isa, const void *record, int threads) {
    const Conv *job = record;
    copy_ring(job, job->origin, job->start, 0);
    if (isa->convolve(job, threads)) return -1;
    copy_ring(job, max64(job->start, job->stop - job->capacity), job->stop, 1);
    return 0;
}

static int run_norm(const Isa *isa, const void *record, int threads) {
    isa->normalize(record, threads);
    return 0;
}

static int run_attention(const Isa *isa, const void *record, int threads) {
    return isa->attend(record, threads);
}

static PyObject *run_table(PyObject *args, size_t size,
                           int (*run)(const Isa *, const void *, int)) {
    int isa, threads, failed = 0;
    Py_buffer table;
    PyObject *flag = NULL;
    if (!PyArg_ParseTuple(args, "iy*i|Y", &isa, &table, &threads, &flag)) return NULL;
    /* Another thread may set this byte, to have the rest of the table skipped. */
    const volatile char *abandoned = flag ? PyByteArray_AS_STRING(flag) : "";
    if (isa < 0 || isa >= isa_count || table.len % size) {
        PyBuffer_Release(&table);
        return PyErr_Format(PyExc_ValueError, "the kernel is out of date: reinstall Legato");
    }
    Py_BEGIN_ALLOW_THREADS
    threads = pool_enter(threads);
    for (Py_ssize_t at = 0; at < table.len && !failed && !*abandoned; at += size)
        failed = run(isas[isa], (const char *)table.buf + at, threads);
    pool_leave();
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&table);
    if (failed) return PyErr_NoMemory();
    Py_RETURN_NONE;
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

static PyObject *instruction_sets(PyObject *module, PyObject *unused) {
    PyObject *list = PyList_New(isa_count);
    for (int n = 0; list && n < isa_count; n++) {
        PyObject *item = Py_BuildValue("si", isas[n]->name, isas[n]->lanes);
        if (item) PyList_SET_ITEM(list, n, item);
        else Py_CLEAR(list);
    }
    return list;
}

static PyMethodDef methods[] = {
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {"convolve", convolve, METH_VARARGS, NULL},
    {"normalize", normalize, METH_VARARGS, NULL},
    {"attend", attend, METH_VARARGS, NULL},
    {NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_kernel", NULL, -1, methods};

PyMODINIT_FUNC PyInit__kernel(void) {
    find_isas();
    return PyModule_Create(&definition);
}
