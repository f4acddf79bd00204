import multiprocessing
import threading
import time

import joblib
import pytest
from threadpoolctl import threadpool_limits

from svdd_opt.threads import Relay, thread_limit, thread_map


def thread_name(_):
    time.sleep(0.005)
    return threading.current_thread().name


def threads_used():
    return len(set(thread_map(thread_name, range(20))))


def test_nested_maps_keep_order_and_stay_within_the_limit():
    running, most = set(), []

    def leaf(number):
        running.add(number)
        most.append(len(running))
        time.sleep(0.002)
        running.remove(number)
        return number

    assert thread_map(lambda tens: thread_map(leaf, range(tens, tens + 5)), [0, 10]) == [[*range(5)], [*range(10, 15)]]
    assert max(most) <= thread_limit()


def test_a_core_that_falls_idle_helps_the_last_item():
    def item(is_last):
        time.sleep(0.1 * is_last)
        return threads_used() if is_last else 0

    assert min(thread_map(item, [False, True])[1], 2) == min(thread_limit(), 2)


def test_user_limits_are_kept(monkeypatch):
    with threadpool_limits(1):
        assert threads_used() == 1
    assert joblib.Parallel(joblib.cpu_count() + 1)([joblib.delayed(thread_limit)()]) == [1]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads_used() == 1


def test_an_error_reaches_the_caller_and_the_pool_goes_on():
    before = threads_used()
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda number: 1 / number, range(-5, 5))
    assert min(threads_used(), 2) == min(before, 2)


def test_a_relay_keeps_the_order_and_passes_an_error_on():
    done, relay = [], Relay()
    for number in range(6):
        relay.hand_over(lambda number=number: (time.sleep(0.002 * (number % 2)), done.append(number)), number % 3 > 0)
    with pytest.raises(ZeroDivisionError):
        relay.hand_over(lambda: 1 / 0, True)
        relay.finish()
    relay.close()
    assert done == [*range(6)]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_threads_of_its_own():
    threads_used()
    child = multiprocessing.get_context("fork").Process(target=threads_used, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
