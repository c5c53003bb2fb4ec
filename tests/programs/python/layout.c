/* Built with one CPython's own headers: prints each offset that the table has otherwise. */
#define Py_BUILD_CORE
#include <Python.h>

#include <stddef.h>

#include <frameobject.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif
#include <internal/pycore_interp.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_moduleobject.h>
#endif

#include "snapshot/python/layout.h"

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

/* A member of an object, without the longer header. */
#define FIELD(ours, type, member) SAME(ours, offsetof(type, member) - (sizeof(PyObject) - 16))

static void compare_objects(const struct object_layout *row)
{
    FIELD(TYPE_NAME_AT, PyTypeObject, tp_name);
    FIELD(TYPE_ITEM_SIZE_AT, PyTypeObject, tp_itemsize);
    FIELD(TYPE_FLAGS_AT, PyTypeObject, tp_flags);
    FIELD(TYPE_WEAK_LIST_AT, PyTypeObject, tp_weaklistoffset);
    FIELD(TYPE_MEMBERS_AT, PyTypeObject, tp_members);
    FIELD(TYPE_BASE_AT, PyTypeObject, tp_base);
    FIELD(TYPE_DICT_OFFSET_AT, PyTypeObject, tp_dictoffset);
    FIELD(row->type_shared_keys, PyHeapTypeObject, ht_cached_keys);
    FIELD(LIST_ITEMS_AT, PyListObject, ob_item);
    FIELD(row->tuple_items, PyTupleObject, ob_item);
    FIELD(DICT_KEYS_AT, PyDictObject, ma_keys);
    FIELD(DICT_VALUES_AT, PyDictObject, ma_values);
    FIELD(SET_MASK_AT, PySetObject, mask);
    FIELD(SET_TABLE_AT, PySetObject, table);
    FIELD(SET_SMALL_TABLE_AT, PySetObject, smalltable);
    FIELD(SET_SMALL_TABLE_END, PySetObject, weakreflist);
    FIELD(CELL_CONTENT_AT, PyCellObject, ob_ref);
    FIELD(BYTEARRAY_BYTES_AT, PyByteArrayObject, ob_bytes);
    FIELD(EXCEPTION_ARGS_AT, PyBaseExceptionObject, args);
    FIELD(row->exception_traceback, PyBaseExceptionObject, traceback);
    FIELD(row->exception_traceback + 8, PyBaseExceptionObject, context);
    FIELD(row->exception_traceback + 16, PyBaseExceptionObject, cause);
    FIELD(row->exception_traceback + EXCEPTION_FLAG_AFTER_TRACEBACK, PyBaseExceptionObject,
          suppress_context);
    FIELD(TRACEBACK_NEXT_AT, PyTracebackObject, tb_next);
    FIELD(WEAK_OBJECT_AT, PyWeakReference, wr_object);
    FIELD(WEAK_PREVIOUS_AT, PyWeakReference, wr_prev);
    FIELD(WEAK_NEXT_AT, PyWeakReference, wr_next);
    FIELD(row->function_code, PyFunctionObject, func_code);
    FIELD(row->function_globals, PyFunctionObject, func_globals);
    FIELD(row->function_defaults, PyFunctionObject, func_defaults);
    FIELD(row->function_defaults + 8, PyFunctionObject, func_kwdefaults);
    FIELD(row->function_defaults + 16, PyFunctionObject, func_closure);
#if PY_MINOR_VERSION >= 11
    AT(KEYS_INDICES_AT, PyDictKeysObject, dk_indices);
    FIELD(MODULE_DICT_AT, PyModuleObject, md_dict);
    FIELD(MODULE_DEFINITION_AT, PyModuleObject, md_def);
    FIELD(MODULE_STATE_AT, PyModuleObject, md_state);
    FIELD(DEFINITION_STATE_SIZE_AT, PyModuleDef, m_size);
    SAME(HAS_MANAGED_DICT, Py_TPFLAGS_MANAGED_DICT);
#endif
#if PY_MINOR_VERSION >= 13
    SAME(HAS_MANAGED_WEAK_LIST, Py_TPFLAGS_MANAGED_WEAKREF);
    SAME(HAS_INLINE_VALUES, Py_TPFLAGS_INLINE_VALUES);
#endif
}

static void compare_variables(const struct object_layout *row)
{
#if PY_MINOR_VERSION <= 10
    AT(row->frame_globals, PyFrameObject, f_globals);
    AT(row->frame_locals, PyFrameObject, f_localsplus);
    AT(OLD_FRAME_STACK_AT, PyFrameObject, f_valuestack);
    AT(row->code_local_names, PyCodeObject, co_varnames);
    AT(OLD_CODE_FREE_NAMES_AT, PyCodeObject, co_freevars);
    AT(OLD_CODE_CELL_NAMES_AT, PyCodeObject, co_cellvars);
#else
    AT(row->frame_globals, _PyInterpreterFrame, f_globals);
    AT(row->frame_locals, _PyInterpreterFrame, localsplus);
    FIELD(row->code_local_names, PyCodeObject, co_localsplusnames);
    FIELD(row->code_free_count, PyCodeObject, co_nfreevars);
    FIELD(FRAME_OBJECT_FRAME_AT, PyFrameObject, f_frame);
    FIELD(row->frame_object_data, PyFrameObject, _f_frame_data);
    FIELD(row->generator_frame, PyGenObject, gi_iframe);
    FIELD(row->generator_frame - GENERATOR_STATE_BEFORE_FRAME, PyGenObject, gi_frame_state);
    FIELD(row->generator_frame - GENERATOR_ORIGIN_BEFORE_FRAME, PyGenObject,
          gi_origin_or_finalizer);
    SAME(GENERATOR_RUNNING, FRAME_EXECUTING);
    SAME(GENERATOR_CLEARED, FRAME_CLEARED);
#endif
#if PY_MINOR_VERSION == 9
    AT(OLD_FRAME_TOP_AT, PyFrameObject, f_stacktop);
    AT(OLD_FRAME_IS_RUNNING_AT, PyFrameObject, f_executing);
#elif PY_MINOR_VERSION == 10
    AT(OLD_FRAME_DEPTH_AT, PyFrameObject, f_stackdepth);
#elif PY_MINOR_VERSION <= 13
    AT(FRAME_TOP_AT, _PyInterpreterFrame, stacktop);
#else
    AT(FRAME_TOP_AT, _PyInterpreterFrame, stackpointer);
#endif
}

static void compare_interpreter(const struct object_layout *row)
{
#if PY_MINOR_VERSION <= 10
    AT(row->interpreter_threads, PyInterpreterState, tstate_head);
#elif PY_MINOR_VERSION <= 12
    AT(row->interpreter_threads, PyInterpreterState, threads.head);
#endif
#if PY_MINOR_VERSION <= 11
    AT(row->interpreter_modules, PyInterpreterState, modules);
#elif PY_MINOR_VERSION == 12
    AT(row->interpreter_modules, PyInterpreterState, imports.modules);
#else
    AT(row->interpreter_modules, _PyRuntimeState, debug_offsets.interpreter_state.imports_modules);
#endif
    AT(PYTHON_NEXT_THREAD, PyThreadState, next);
}

#define ALIKE(ours, member, theirs, their_member) \
    AT(offsetof(struct ours, member), theirs, their_member)

/* Before 3.12 no header has pymalloc's structures. */
static void compare_allocator(void)
{
#if IS_FREE_THREADED
    SAME(MIMALLOC_SEGMENT_BYTES, MI_SEGMENT_SIZE);
    SAME(MIMALLOC_SLICE_BYTES, MI_SEGMENT_SLICE_SIZE);
    SAME(sizeof(struct mimalloc_page), sizeof(mi_page_t));
    AT(sizeof(struct mimalloc_segment), mi_segment_t, slices);
    ALIKE(mimalloc_segment, used_pages, mi_segment_t, used);
    ALIKE(mimalloc_segment, cookie, mi_segment_t, cookie);
    ALIKE(mimalloc_segment, listed_slices, mi_segment_t, slice_entries);
    ALIKE(mimalloc_page, capacity, mi_page_t, capacity);
    ALIKE(mimalloc_page, first_free, mi_page_t, free);
    ALIKE(mimalloc_page, block_size, mi_page_t, xblock_size);
    ALIKE(mimalloc_page, first_freed_here, mi_page_t, local_free);
    ALIKE(mimalloc_page, first_freed_elsewhere, mi_page_t, xthread_free);
    SAME(COUNT_IS_DEFERRED, _PyGC_BITS_DEFERRED << 8 * (offsetof(PyObject, ob_gc_bits) - 8));
    SAME(SHARED_COUNT_SHIFT, _Py_REF_SHARED_SHIFT);
#elif PY_MINOR_VERSION >= 12
    AT(PYMALLOC_TABLE_AT, struct _obmalloc_state, mgmt.arenas);
    SAME(sizeof(struct pymalloc_arena), sizeof(struct arena_object));
    SAME(sizeof(struct pymalloc_pool), POOL_OVERHEAD);
    ALIKE(pymalloc_arena, pools, struct arena_object, ntotalpools);
    ALIKE(pymalloc_arena, next, struct arena_object, nextarena);
    ALIKE(pymalloc_pool, arena, struct pool_header, arenaindex);
    ALIKE(pymalloc_pool, last_offset, struct pool_header, maxnextoffset);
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
    const struct object_layout *objects = &OBJECT_LAYOUTS[PY_MINOR_VERSION - OLDEST_PYTHON];
    compare_objects(objects);
    compare_variables(objects);
    compare_interpreter(objects);
    compare_allocator();
    printf("compared 3.%d%s\n", row->minor, IS_FREE_THREADED ? "t" : "");
    return 0;
}
