import subprocess
import sys

import pytest

from guided_graph.models.local.decoder import Decoder
from guided_graph.models.local.kv_cache import READ_AT_ONCE
from guided_graph.models.local.pages import PAGE, Layout, Sequence
from tests.models.local.tiny import PLENTY, generated, greedy, tiny
from tests.support import wait_until

PAGE_BYTES = PAGE * 2 * 2 * 16 * 4  # Two layers' keys and values, of 16 float32 each.
PROMPT = [place % 97 for place in range(100)]


def watched(max_rows=8, memory=PLENTY):
    """A decoder, and the (rows, tokens a row) of each pass of its model."""
    model, passes = tiny(), []
    decoder = Decoder(model, None, max_rows, memory)
    model.get_input_embeddings().register_forward_pre_hook(lambda _, fed: passes.append(tuple(fed[0].shape)))
    return decoder, passes


def test_a_prompt_is_read_once_for_requests_that_come_one_by_one():
    decoder, passes = watched()
    running = decoder.submit(greedy([98, 98], 10**3))
    replies = [decoder.submit(greedy(PROMPT, 5)).result()[0].tokens for _ in range(3)]
    running.cancel()
    wait_until(lambda: decoder._thread is None)
    replies.append(decoder.submit(greedy(PROMPT, 5)).result()[0].tokens)
    decoder.submit(greedy([*PROMPT[:80], 1, 2, 3, 4], 1)).result()
    assert [tokens for _, tokens in passes if tokens > 1] == [99, 3]
    assert replies == [generated(tiny(), PROMPT, 5)] * 4


def test_rows_and_recent_prompts_stay_within_memory():
    decoder, passes = watched(max_rows=64, memory=6 * PAGE_BYTES)
    prompts = [[first, *PROMPT] for first in range(8)]
    futures = [decoder.submit(greedy(prompt, 4, n=2)) for prompt in prompts]
    assert [it.result()[1].tokens for it in futures] == [generated(tiny(), it, 4) for it in prompts]
    assert max(rows for rows, _ in passes) == 3
    assert decoder._cache._size <= 6


def test_an_idle_decoder_gives_memory_back_and_keeps_the_prompt():
    decoder, passes = watched(max_rows=40)
    first = decoder.submit(greedy(PROMPT, 3, n=40)).result()[0].tokens
    wait_until(lambda: decoder._thread is None)
    assert decoder._cache._size < 8
    passes.clear()
    assert decoder.submit(greedy(PROMPT, 3)).result()[0].tokens == first
    assert passes == [(1, 1)] * 3


def test_cancelling_frees_the_rows_at_the_next_step_and_their_tokens_are_counted():
    decoder, passes = watched()
    counts = []

    def cancel_at_six(*totals):
        counts.append(totals)
        if totals[1] == 6:
            request.future.cancel()

    request = greedy([1, 2, 3], 1000, n=2, on_tokens=cancel_at_six)
    decoder.submit(request)
    wait_until(lambda: decoder._thread is None)
    assert list(dict.fromkeys(counts)) == [(3, 0), (3, 2), (3, 4), (3, 6)]
    assert passes == [(1, 2), (2, 1), (2, 1), (2, 1)]


def test_cancelling_stops_the_reading_of_a_long_prompt():
    decoder, passes = watched()
    request = greedy(PROMPT * 10, 5)
    decoder._cache._model.base_model.register_forward_hook(lambda *_: request.future.cancel() and None)
    decoder.submit(request)
    wait_until(lambda: decoder._thread is None)
    assert passes == [(1, READ_AT_ONCE)]


def test_a_long_row_adds_nothing_to_the_attention_of_a_short_one():
    rows = [Sequence([0] * (9 * PAGE + 1), list(range(10))), Sequence([0] * 3, [10])]
    held = Layout(rows, "cpu").held_pages
    assert held.number.tolist() == list(range(11))
    assert held.is_token.sum() == 9 * PAGE + 1 + 3


def test_a_bad_request_fails_alone():
    decoder, _ = watched()
    good = decoder.submit(greedy(PROMPT, 9))
    bad = [greedy([1, 2], 9, on_tokens=lambda *_: 1 / 0), greedy([1, 500, 2], 9)]
    assert [type(decoder.submit(it).exception()) for it in bad] == [ZeroDivisionError, IndexError]
    assert good.result()[0].tokens == generated(tiny(), PROMPT, 9)


def test_the_decoder_works_again_after_a_step_fails():
    decoder, _ = watched()
    assert isinstance(decoder.submit(greedy([1, 500], 3)).exception(), IndexError)
    assert decoder.submit(greedy(PROMPT, 3)).result()[0].tokens == generated(tiny(), PROMPT, 3)


def test_time_left_counts_the_steps_of_running_and_waiting_rows():
    decoder, _ = watched(max_rows=2)
    steps = []

    def note(_, drawn):
        if drawn == 6:
            step = sum(decoder._step_seconds) / len(decoder._step_seconds)
            steps.append(decoder.seconds_left() / step)

    assert decoder.seconds_left() is None
    decoder.submit(greedy([1, 2], 10, n=4, on_tokens=note)).result()
    assert steps == [pytest.approx(7 + 10)]


@pytest.mark.slow
def test_exit_waits_for_the_step_and_cancels_the_rest():
    script = """
import threading
from guided_graph.models.local.decoder import Decoder
from tests.models.local.tiny import PLENTY, greedy, tiny
started = threading.Event()
request = greedy([1, 2], 10**6, on_tokens=lambda *_: started.set())
Decoder(tiny(), None, 4, PLENTY).submit(request).add_done_callback(lambda it: print(it.cancelled()))
started.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"
