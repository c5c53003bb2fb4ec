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

#ifdef Py_GIL_DISABLED
#define IS_FREE_THREADED 1
#else
#define IS_FREE_THREADED 0
#endif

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
#if PY_MINOR_VERSION >= 14 && IS_FREE_THREADED
    AT(row->code_copies, PyCodeObject, co_tlbc);
    AT(row->frame_copy, _PyInterpreterFrame, tlbc_index);
    AT(PYTHON_COPIES_DATA, _PyCodeArray, entries);
#endif
}

int main(void)
{
    const struct python_layout *row = python_layout_of(PY_MINOR_VERSION, IS_FREE_THREADED);
    AT(row->longer_header + PYTHON_OBJECT_TYPE, PyObject, ob_type);
    AT(row->longer_header + PYTHON_OBJECT_LENGTH, PyVarObject, ob_size);
    AT(row->longer_header + PYTHON_OBJECT_LENGTH, PyASCIIObject, length);
    AT(row->longer_header + PYTHON_TYPE_SIZE, PyTypeObject, tp_basicsize);
    AT(row->longer_header + PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
    AT(row->longer_header + PYTHON_STR_STATE, PyASCIIObject, state);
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
    AT(PYTHON_TABLE_NEXT_INTERPRETER, _PyRuntimeState, debug_offsets.interpreter_state.next);
    AT(PYTHON_TABLE_THREADS, _PyRuntimeState, debug_offsets.interpreter_state.threads_head);
    AT(PYTHON_NEXT_THREAD, PyThreadState, next);
    AT(offsetof(_PyRuntimeState, interpreters.head) + PYTHON_MAIN_INTERPRETER, _PyRuntimeState,
       interpreters.main);
#endif
    compare_frames(row);
    compare_code(row);
    printf("compared 3.%d%s\n", row->minor, IS_FREE_THREADED ? "t" : "");
    return 0;
}
