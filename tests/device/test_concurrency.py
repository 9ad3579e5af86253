"""Threads, processes and interrupts."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import bytes_in_use, run_script

import glbackend as gb


def test_eight_threads_with_their_own_tapes_and_captures():
    start = threading.Barrier(8)
    shared = gb.jit(lambda x: gb.sum(x * x))

    def work(number):
        def loss(x):
            start.wait(60)  # so that all eight are in mid-capture together
            return gb.sum(gb.square(x * number))

        captured = gb.jit(gb.grad(loss))
        for step in range(30):
            x = np.full(100 + number, float(step), np.float32)
            np.testing.assert_array_equal(captured(x).numpy(), 2 * number**2 * x)
            np.testing.assert_array_equal(gb.grad(lambda x: gb.sum(x * x))(x).numpy(), 2 * x)
            assert shared(x[:50]).item() == 50 * step**2
        return number

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == list(range(8))


def test_tensors_may_be_used_and_dropped_on_any_thread():
    before = bytes_in_use()
    with ThreadPoolExecutor(1) as maker, ThreadPoolExecutor(1) as user:
        box = maker.submit(lambda: [gb.ones(10_000)]).result()
        assert gb.memory().bytes_in_use > before
        assert user.submit(lambda: gb.sum(box.pop()).item()).result() == 10_000
    assert gb.memory().bytes_in_use <= before


def test_the_backend_outlives_the_thread_that_ran_the_first_op():
    printed = run_script("""
        import threading
        made = []
        first = threading.Thread(target=lambda: made.append(gb.tensor([1.0, 2.0]) + 1))
        first.start()
        first.join()
        print(gb.square(made[0]).tolist())
    """)
    assert printed.strip() == "[4.0, 9.0]"


def test_after_fork_every_use_advises_spawn():
    printed = run_script("""
        import os, sys
        x = gb.tensor([1.0]) + 1
        if os.fork() == 0:
            for use in (lambda: x + x, x.numpy, lambda: gb.tensor(1.0), gb.synchronize, gb.devices):
                try:
                    use()
                except gb.DeviceError as error:
                    print(error)
            sys.exit()
        assert os.wait()[1] == 0
        print((x + x).item())
    """)
    assert printed.count("get_context('spawn')") == 5 and printed.endswith("4.0\n")


def test_fork_before_first_use_and_spawn_both_work():
    printed = run_script("""
        import multiprocessing
        with multiprocessing.get_context("fork").Pool(1) as pool:
            forked = pool.apply(gb.square, ([3.0],))
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(gb.square, (forked,)).item())
    """)
    assert printed == "81.0\n"


def test_exit_is_clean_with_tensors_alive_and_work_queued():
    printed = run_script("""
        cycle = [gb.ones((300, 300))]
        cycle += [cycle, gb.matmul(cycle[0], cycle[0]), gb.ones(3) + 1]
        print("done")
    """)
    assert printed == "done\n"


def test_interrupts_at_any_moment_leave_the_backend_usable():
    printed = run_script(
        """
        import signal
        x = gb.tensor(np.arange(50.0))
        captured = gb.jit(lambda x: x * 2 + 1)

        def work():
            kept.append(x + 1)
            return gb.grad(lambda x: gb.sum(x * x))(captured(x)).numpy()

        kept, interrupts = [], 0
        expected = work()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for delay in np.random.default_rng(0).uniform(1e-5, 2e-3, 300):
            try:
                # Repeating, since Python drops an interrupt that lands in a finalizer.
                signal.setitimer(signal.ITIMER_REAL, delay, 2)
                while True:
                    work()
            except KeyboardInterrupt:
                signal.setitimer(signal.ITIMER_REAL, 0)
                interrupts += 1
            assert np.array_equal(work(), expected)
            assert all(np.array_equal(item.numpy(), np.arange(1, 51)) for item in kept)
            kept.clear()
        from concurrent.futures import ThreadPoolExecutor
        assert np.array_equal(ThreadPoolExecutor().submit(work).result(), expected)
        print(interrupts)
    """,
        quiet=False,
    )
    assert printed == "300\n"


@pytest.mark.parametrize("helper", ["resolve_includes", "make_uniform"])
def test_ctrl_c_inside_moderngls_compiler(helper):
    """moderngl's C code calls these Python helpers, and crashes if they raise."""
    printed = run_script(f"""
        import signal, _moderngl
        from glbackend import viz
        x = gb.tensor([0.0, 0.0])
        original = _moderngl.{helper}

        def interrupted(*arguments):
            signal.raise_signal(signal.SIGINT)
            return original(*arguments)

        _moderngl.{helper} = interrupted
        try:
            viz.Recording("never.png").__enter__()
        except KeyboardInterrupt:
            print("interrupted")
        _moderngl.{helper} = original
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        print(gb.exp(x).tolist())
    """)
    assert printed.splitlines() == ["interrupted", "[1.0, 1.0]"]


@pytest.mark.skipif("llvmpipe" not in gb.backend().renderer, reason="only llvmpipe has workers")
def test_llvmpipes_workers_get_a_core_each_and_the_caller_keeps_all():
    code = """
        import os
        from glbackend.device.workers import driver_threads
        cores = set(sorted(os.sched_getaffinity(0))[:2])
        os.sched_setaffinity(0, cores)
        earlier = driver_threads()
        gb.backend()
        assert os.sched_getaffinity(0) == cores
        workers = sorted(driver_threads().keys() - earlier)[: 2 * int(os.environ["LP_NUM_THREADS"])]
        print(*(len(os.sched_getaffinity(thread)) for thread in workers))
    """
    assert set(run_script(code, LP_NUM_THREADS="2").split()) == {"1"}
    free = str(min(2, len(os.sched_getaffinity(0))))
    assert run_script(code, LP_NUM_THREADS="3").split() == [free] * 6
    assert run_script(code, LP_NUM_THREADS="2", GLBACKEND_PIN_THREADS="0").split() == [free] * 4
