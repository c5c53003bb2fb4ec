/* Built with one CPython's own headers: prints each offset that the table has otherwise. */
#define Py_BUILD_CORE
#include <Python.h>

#include <stddef.h>

#include <frameobject.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "abi/python_layout.h"

#define SAME(ours, theirs)                                                   \
    do {                                                                     \
        if ((ours) != (theirs))                                              \
            printf("%s is %d, not %d\n", #ours, (int)(theirs), (int)(ours)); \
    } while (0)
#define AT(ours, type, member) SAME(ours, offsetof(type, member))

static void compare_frames(const struct python_layout *row)
{
#if PY_MINOR_VERSION <= 10
    AT(row->thread_frame, PyThreadState, frame);
    AT(row->frame_previous, PyFrameObject, f_back);
    AT(row->frame_code, PyFrameObject, f_code);
    AT(row->frame_instruction, PyFrameObject, f_lasti);
#elif PY_MINOR_VERSION <= 12
    AT(row->thread_frame, PyThreadState, cframe);
    AT(row->cframe_frame, _PyCFrame, current_frame);
    AT(row->frame_code, _PyInterpreterFrame, f_code);
    AT(row->frame_instruction, _PyInterpreterFrame, prev_instr);
#else
    AT(row->thread_frame, PyThreadState, current_frame);
    AT(row->frame_code, _PyInterpreterFrame, f_executable);
    AT(row->frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION >= 11
    AT(row->frame_previous, _PyInterpreterFrame, previous);
#endif
#if PY_MINOR_VERSION == 11
    AT(row->frame_entry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 14
    AT(row->frame_entry, _PyInterpreterFrame, owner);
    SAME(row->least_entry, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
    AT(row->frame_entry, _PyInterpreterFrame, owner);
    SAME(row->least_entry, FRAME_OWNED_BY_CSTACK);
#endif
}

static void compare_code(const struct python_layout *row)
{
    AT(row->code_file, PyCodeObject, co_filename);
    AT(row->code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
    AT(row->code_lines, PyCodeObject, co_lnotab);
#else
    AT(row->code_lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
    AT(row->code_name, PyCodeObject, co_name);
    SAME(row->code_size, sizeof(PyCodeObject));
#else
    AT(row->code_name, PyCodeObject, co_qualname);
    AT(row->code_size, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION >= 12
    AT(row->code_version, PyCodeObject, co_version);
#endif
}

int main(void)
{
    const struct python_layout *row = &PYTHON_LAYOUTS[PY_MINOR_VERSION - OLDEST_PYTHON];
    AT(PYTHON_OBJECT_TYPE, PyObject, ob_type);
    AT(PYTHON_OBJECT_LENGTH, PyVarObject, ob_size);
    AT(PYTHON_OBJECT_LENGTH, PyASCIIObject, length);
    AT(PYTHON_TYPE_SIZE, PyTypeObject, tp_basicsize);
    AT(PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
    AT(PYTHON_STR_STATE, PyASCIIObject, state);
    SAME(row->ascii_data, sizeof(PyASCIIObject));
    SAME(row->wide_data, sizeof(PyCompactUnicodeObject));
    AT(row->thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION <= 12
    AT(row->runtime_finalizing, _PyRuntimeState, _finalizing);
    AT(row->runtime_interpreters, _PyRuntimeState, interpreters.head);
#else
    AT(PYTHON_TABLE_FREE_THREADED, _PyRuntimeState, debug_offsets.free_threaded);
    AT(PYTHON_TABLE_FINALIZING, _PyRuntimeState, debug_offsets.runtime_state.finalizing);
    AT(PYTHON_TABLE_INTERPRETERS, _PyRuntimeState, debug_offsets.runtime_state.interpreters_head);
#endif
    compare_frames(row);
    compare_code(row);
    printf("compared 3.%d\n", row->minor);
    return 0;
}
