"""Maps memory in second interpreters, which are entered in several ways."""
import _interpreters
import _thread
import mmap

IMPORT = "from interpreters import allocate, enter\n"


def allocate(mebibytes):
    mmap.mmap(-1, mebibytes << 20).close()


def enter(interpreter, source):
    failure = _interpreters.exec(interpreter, IMPORT + source)
    assert not failure, failure


def create():
    interpreter = _interpreters.create()
    _interpreters.exec(interpreter, f"import sys; sys.path.append({__file__.rpartition('/')[0]!r})")
    enter(interpreter, "")
    return interpreter


def direct():
    for _ in range(2):
        enter(second, "allocate(1)")


def nested():
    enter(third, f"enter({second}, 'allocate(2)')")


def in_thread(done):
    enter(second, "allocate(3)")
    done.release()


if __name__ == "__main__":
    second, third, done = create(), create(), _thread.allocate_lock()
    direct()
    nested()
    done.acquire()
    _thread.start_new_thread(in_thread, (done,))
    done.acquire()
    allocate(4)
    _interpreters.destroy(second)
    _interpreters.destroy(third)
