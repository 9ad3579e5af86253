"""Memory that levels off, failed allocations, and the limits."""

import numpy as np
import pytest
from support import bytes_in_use, run_script

import glbackend as gb
from glbackend.device import textures


def test_dropped_tensors_are_reused():
    before = bytes_in_use()
    x = gb.ones((500, 500))
    held = gb.memory()
    assert 4 * x.size <= held.bytes_in_use - before < 5 * x.size
    del x
    assert gb.memory().bytes_in_use == before
    assert gb.zeros((500, 499)).numpy().max() == 0
    # Not the peak, which an earlier test may have set far higher.
    now = gb.memory()
    assert now.bytes_in_use + now.bytes_pooled <= held.bytes_in_use + held.bytes_pooled


@pytest.mark.usefixtures("no_programs")
def test_the_pool_and_programs_level_off_over_many_shapes(monkeypatch):
    monkeypatch.setattr(gb.backend().device.pool, "max_bytes", 4 << 20)
    before = gb.memory()
    for side in range(10, 1000, 7):
        assert gb.sum(gb.ones((side, side))).item() == side * side
    after = gb.memory()
    assert after.bytes_pooled <= max(4 << 20, after.bytes_in_use)
    assert after.programs - before.programs <= 3


def test_a_failed_allocation_empties_the_pool_collects_and_retries(monkeypatch):
    pool, create = gb.backend().device.pool, textures.Texture.__init__
    gb.backend().device.trim()
    kept = gb.ones(1 << 18)
    limit = pool.bytes_allocated + (4 << 20)

    def create_within_limit(self, context, layout):
        if pool.bytes_allocated + layout.nbytes > limit:
            raise MemoryError("GL_OUT_OF_MEMORY")
        create(self, context, layout)

    monkeypatch.setattr(textures.Texture, "__init__", create_within_limit)
    cycle = [gb.ones(1 << 19)]
    cycle.append(cycle)
    gb.ones(1 << 18)
    del cycle
    assert gb.ones(3 << 18).numpy().min() == 1
    with pytest.raises(gb.OutOfMemoryError, match=r"8,\d{3},\d{3} bytes.* bytes in use"):
        gb.ones(1 << 21)
    assert kept.numpy().min() == 1


def test_limits_and_real_exhaustion_under_a_memory_cap():
    printed = run_script(
        """
        import resource
        kept = gb.ones(1000) + 1
        assert gb.sum(kept).item() == 2000
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**29,) * 2)
        nested = []
        for _ in range(10_000):
            nested = [nested]
        attempts = [
            lambda: gb.ones(2**28 + 1),
            lambda: gb.ones((10**6,) * 3),
            lambda: gb.tensor(np.broadcast_to(1.0, (10**6, 10**6))),
            lambda: gb.ones((10**5, 1)) * gb.ones((1, 10**5)),
            lambda: gb.ones((10**5, 1)) @ gb.ones((1, 10**5)),
            lambda: gb.ones((1,) * 65),
            lambda: gb.reshape(kept, (1,) * 64 + (-1,)),
            lambda: gb.grad(gb.sum)(nested),
            lambda: gb.tensor(nested),
        ]
        if gb.backend().device.context.profile.is_software:  # its textures count against the cap
            attempts.append(lambda: gb.ones(2**28).numpy())
        for attempt in attempts:
            try:
                attempt()
                print("no error")
            except gb.GLBackendError as error:
                print(type(error).__name__)
        print(gb.sum(kept).item())
        """,
        timeout=60,
    )
    exhausted = ["OutOfMemoryError"] * gb.backend().device.context.profile.is_software
    assert printed.split() == [*["LimitError"] * 8, "ArgumentError", *exhausted, "2000.0"]


@pytest.mark.skipif(
    not gb.backend().device.context.profile.is_software, reason="the cap is the host's"
)
def test_filling_memory_with_small_tensors_leaves_the_driver_room_to_work():
    printed = run_script(
        """
        import resource
        x, huge = gb.ones(1 << 18), gb.ones(3 << 23)
        assert (x + 1).numpy()[0] == 2
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (120 << 20),) * 2)
        held = []
        try:
            while True:
                held.append(x + 1)
        except gb.OutOfMemoryError:
            print(len(held) > 10, held[-1].numpy()[-1], gb.cos([0.0]).item())
        try:
            huge.numpy()
        except gb.OutOfMemoryError:
            held.clear()
            print(gb.add_n([x + 1 for _ in range(8)]).numpy()[-1])
        """
    )
    assert printed.split() == ["True", "2.0", "1.0", "16.0"]


def test_the_highest_rank():
    x = np.arange(8.0).reshape((2, *(1,) * 61, 2, 2))
    np.testing.assert_array_equal(gb.sum(gb.transpose(x) + 1, 0).numpy(), (x.T + 1).sum(0))


def test_a_read_waits_for_the_write_to_a_recycled_texture():
    x, slow = gb.ones(100), gb.ones((1000, 1000))
    for step in range(50):
        recycled = x * -1
        gb.synchronize()
        pending = [slow + 1, recycled + 1]
        del recycled
        result = x * step
        pending.append(x + 1)
        assert result.numpy()[0] == step
