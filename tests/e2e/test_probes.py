"""The user's own allocator, described with --probe."""
import pytest


def probes(library="", layer=",layer=pool"):
    return ["--probe", f"alloc:{library}pool_take,size=arg2,ptr=ret{layer}",
            "--probe", f"alloc:{library}pool_take_into,size=arg2,ptr=*arg1{layer}",
            "--probe", f"free:{library}pool_give,ptr=arg2{layer}"]


@pytest.mark.parametrize("program, library", [
    ("pool-built-in", ""), ("pool-shared", ""), ("pool-shared", "libpool.so:"),
])
def test_pool_is_a_layer_beside_the_heap(tracer, program, library):
    recording = tracer.collect(program, "returned", "out_pointer", options=probes(library),
                               threshold=None)
    report = recording.report()
    recording.truth().assert_exact(report, "pool")
    assert report.sites()["carve"] == (1, 1 << 20)


def test_release_probe_takes_the_layer_of_its_allocator(tracer):
    options = ["--probe", "alloc:pool_take,size=arg2,ptr=ret,layer=pool",
               "--probe", "free:pool_give,ptr=arg2"]
    recording = tracer.collect("pool-built-in", "returned", options=options)
    recording.truth().assert_exact(recording.report(), "pool")


def test_allocator_in_the_heap_layer_hides_the_malloc_inside_it(tracer):
    recording = tracer.collect("pool-built-in", "returned", "out_pointer",
                               options=probes(layer=",layer=heap"))
    report = recording.report()
    recording.truth().assert_sites(report)
    assert "carve" not in report.sites()


@pytest.mark.parametrize("program", ["pool-built-in", "pool-shared", "pool-frame-pointers"])
def test_allocator_that_throws(tracer, program):
    recording = tracer.collect(program, "exhausted", "returned", "out_pointer", options=probes())
    recording.truth().assert_sites(recording.report(), "pool")


def test_symbol_that_is_never_found_is_named(tracer):
    options = ["--probe", "alloc:pool_tak,size=arg2,ptr=ret"]
    assert "pool_tak" in tracer.collect("pool-built-in", options=options).collector.stderr
