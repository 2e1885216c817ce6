"""Both policies, run against simulated devices."""

from dataclasses import replace

import pytest
from simulation import FRAME, RATE, Caller, Device, Model, gaps, serve, simulate

from legato.models.base import Cadence
from legato.session.engine.engine import choose_policy
from legato.session.scheduling import tunables
from legato.session.scheduling.batched import BatchedPolicy
from legato.session.scheduling.costs import Costs, Ratio
from legato.session.scheduling.lane import Lane
from legato.session.scheduling.policy import Outcome
from legato.session.scheduling.serial import SerialPolicy

BOTH = pytest.mark.parametrize("kind", [SerialPolicy, BatchedPolicy])

SENTENCES_ON_A_CPU = Device(decode=0.02, step=0.025)
SLOW_CPU = Device(decode=0.15, step=0.05)
FRAMES_ON_A_GPU = Device(2e-4, 0.004, 2e-5, batch=768, wait=17, cadence=Cadence.FRAME)
CANVASES_ON_A_GPU = Device(2e-4, 0.003, 1e-3, batch=12, wait=31)
TOKENS_THEN_MEL = Device(2e-4, 0.0066, 4e-4, batch=256, wait=16, memory=1 / 2000)
FRAMES_ON_A_CPU = Device(
    0.035,
    0.016,
    0.004,
    batch=16,
    cadence=Cadence.FRAME,
    overhead=0.01,
    hop=1920,
    prefill=0.04,
    batches_on_cpu=True,
)

# It can feed some 200 listeners.
SMALL_GPU = replace(FRAMES_ON_A_GPU, decode=5e-4, step_each=1.1e-4)


@BOTH
def test_nothing_to_do_is_an_empty_plan(kind):
    plan = kind([Costs(Cadence.SEGMENT, FRAME, 3.0)]).plan([Lane(0)], 0.0)
    assert not plan.chunks and not plan.steps


@BOTH
def test_a_head_start_puts_a_newcomer_before_a_burst(kind):
    burst = [Lane(0, wants_step=True, dry_at=n / 100) for n in range(10)]
    other = Lane(0, head_start=tunables.HEAD_START, wants_step=True, dry_at=0.2)
    plan = kind([Costs(Cadence.SEGMENT, FRAME, 3.0)]).plan([*burst, other], 0.2)
    assert plan.steps[:2] == [other, burst[0]]


def test_a_lone_caller_starts_small_and_reaches_full_chunks_at_once():
    (caller,), took = simulate(SENTENCES_ON_A_CPU, [0.0], [7.0] * 4)
    assert caller.chunks[0] == tunables.FIRST_CHUNK
    assert caller.chunks[2] == pytest.approx(
        SENTENCES_ON_A_CPU.policy().costs[0].full_chunk, abs=1 / RATE
    )
    assert not caller.gaps
    assert took < 1.35 * (28 * SENTENCES_ON_A_CPU.decode + 4 * SENTENCES_ON_A_CPU.step)


def test_a_slow_machine_sends_a_first_chunk_that_lasts_until_the_second():
    (caller,), _ = simulate(SLOW_CPU, [0.0], [7.0] * 2)
    assert caller.chunks[0] > tunables.FIRST_CHUNK
    assert not caller.gaps


def test_a_cpu_admits_as_many_as_can_share_its_steps_and_their_prefills_open_no_gap():
    device = FRAMES_ON_A_CPU
    (alone,), _ = simulate(device, [0.0], [4.8])
    assert alone.first_audio < device.prefill + 1.5 * (device.step + device.step_each)
    callers = [Caller(n / 10, [4.8, 4.8], stays=True) for n in range(300)]
    admitted, _ = serve(device, callers, refuses=True)
    assert not gaps(admitted)
    # Stepped one at a time, two would fill it.
    assert sum(caller.arrives < 28 < caller.dry_at for caller in admitted) >= 5


@pytest.mark.parametrize("decode", [0.002, 0.035])
def test_frames_that_gather_for_a_listener_far_ahead_do_not_make_a_model_slow_to_start(decode):
    device = replace(FRAMES_ON_A_CPU, step=0.04, decode=decode)
    policy = device.policy()
    (before,), _ = simulate(device, [0.0], [0.56, 7.2], policy=policy)
    for _ in range(5):
        simulate(device, [0.0], [4.8] * 4, policy=policy)
    (after,), _ = simulate(device, [0.0], [0.56, 7.2], policy=policy)
    assert not policy.capacity(0).holds and not after.gaps
    assert after.first_audio == pytest.approx(before.first_audio)


def test_a_frame_by_frame_model_with_a_long_prefill_is_slow_to_start():
    device = replace(FRAMES_ON_A_CPU, prefill=1.0)
    (caller,), _ = simulate(device, [0.0], [0.56, 7.2])
    assert device.policy().capacity(0).holds and not caller.gaps


def test_newcomers_do_not_wait_for_audio_that_nobody_needs_yet():
    (alone,), _ = simulate(SENTENCES_ON_A_CPU, [0.0], [6.0])
    callers, _ = simulate(SENTENCES_ON_A_CPU, [0.3 * n for n in range(24)], [6.0] * 4)
    longest_turn = max(tunables.DECODE_TIME, SENTENCES_ON_A_CPU.step)
    assert max(caller.first_audio for caller in callers) <= alone.first_audio + longest_turn + 1e-6
    assert not gaps(callers)


def test_a_burst_starts_in_order_and_opens_no_gap_in_those_who_have_started():
    callers, _ = simulate(SENTENCES_ON_A_CPU, [1e-6 * n for n in range(24)], [6.0] * 3)
    starts = [caller.first_audio for caller in callers]
    assert starts == sorted(starts)
    assert not gaps(callers)


@pytest.mark.parametrize("apart", [1e-6, 0.03])
def test_a_server_nearly_at_its_capacity_stays_gapless(apart):
    costs = SENTENCES_ON_A_CPU.policy().costs[0]
    share = costs.decode_time(costs.full_chunk) / costs.full_chunk + SENTENCES_ON_A_CPU.step / 5
    arrivals = [apart * n for n in range(int(0.95 / share))]
    callers, _ = simulate(SENTENCES_ON_A_CPU, arrivals, [6.0, 6.0, 4.0, 5.0, 4.0])
    assert not gaps(callers)


def test_a_stream_that_cannot_keep_up_does_not_take_the_others_with_it():
    policy = SENTENCES_ON_A_CPU.policy()
    behind = Lane(0, ready=1.0, playing=True, late=True, dry_at=-5.0)
    in_time = Lane(0, ready=1.0, playing=True, dry_at=0.05)
    assert [lane for lane, _ in policy.plan([behind, in_time], 0.0).chunks] == [in_time]


def test_frames_are_sent_as_soon_as_there_is_a_first_chunk_and_then_gather():
    (caller,), _ = simulate(FRAMES_ON_A_GPU, [0.0], [10.0])
    assert caller.chunks[0] == pytest.approx(0.04)
    assert caller.first_audio < 18.5 * FRAMES_ON_A_GPU.step
    assert len(caller.chunks) < 16
    assert not caller.gaps


def test_hundreds_of_frame_by_frame_streams_share_an_accelerator():
    callers, _ = simulate(FRAMES_ON_A_GPU, [n / 64 for n in range(300)], [6.0])
    assert max(caller.first_audio for caller in callers) < 0.2
    assert not gaps(callers)


def test_a_burst_on_an_accelerator_with_slow_decoder_is_gapless_and_soon_over():
    slow_decoder = replace(FRAMES_ON_A_GPU, decode=2e-3)
    callers, took = simulate(slow_decoder, [n / 500 for n in range(150)], [6.0])
    assert not gaps(callers)
    assert took < 6.0


def test_an_accelerator_that_a_pause_has_put_behind_catches_up():
    slow_decoder = replace(FRAMES_ON_A_GPU, decode=2e-3)
    callers, took = simulate(slow_decoder, [n / 500 for n in range(150)], [6.0], freezes_at=0.6)
    # Beyond the pause itself, a listener runs dry at most once, for less than a buffer hides.
    assert max(len(caller.gaps) for caller in callers) in (1, 2)
    assert all(gap < 0.15 for caller in callers for gap in caller.gaps[1:])
    assert took < 6.0


def test_a_listener_who_is_behind_is_not_decoded_frame_by_frame():
    policy = FRAMES_ON_A_GPU.policy()
    lane = Lane(0, ready=0.04, growing=True, playing=True, late=True, dry_at=-0.5)
    assert not policy.plan([lane], 0.0).chunks
    lane.ready = tunables.SMALL_CHUNK
    assert policy.plan([lane], 0.0).chunks == [(lane, tunables.SMALL_CHUNK)]


@pytest.mark.parametrize("segments", [[10.0], [3.0, 4.0, 3.0]])
def test_an_accelerator_offered_three_times_its_capacity_refuses_and_stays_gapless(segments):
    arrivals = [n / 60 for n in range(900)]
    callers, took = simulate(SMALL_GPU, arrivals, segments, refuses=True)
    assert len(callers) < len(arrivals) / 2
    assert not gaps(callers)
    assert max(caller.first_audio for caller in callers) < 2.0
    assert 10 * len(callers) / took > 170


@pytest.mark.parametrize("hastes", [[2], [4], [2, 1, 1, 1], [4, 1, 1, 1]], ids=str)
def test_hastened_speech_opens_no_gap_on_a_full_cpu(hastes):
    callers = [
        Caller(n / 10, [2.0, 5.0, 4.0], stays=True, haste=hastes[n % len(hastes)])
        for n in range(300)
    ]
    admitted, _ = serve(Device(decode=0.3 / max(hastes), step=0.05), callers, refuses=True)
    assert {caller.haste for caller in admitted} == set(hastes)
    assert not gaps(admitted)


@pytest.mark.parametrize("haste", [2, 4])
def test_a_crowd_of_hastened_speech_has_no_gap_on_an_accelerator(haste):
    device = replace(FRAMES_ON_A_GPU, step_each=4e-4, wait=0, hop=1920, overhead=0.01)
    callers = [Caller(n / 30, [2.0, 5.0], stays=True, haste=haste) for n in range(300)]
    admitted, _ = serve(device, callers, refuses=True)
    assert 80 / haste < len(admitted) < len(callers)
    assert not gaps(admitted)


def test_callers_admitted_past_an_accelerators_capacity_start_late_and_hear_no_gap():
    callers, _ = simulate(SMALL_GPU, [n / 1000 for n in range(450)], [10.0])
    assert max(caller.first_audio for caller in callers) > 5
    assert not gaps(callers)


def test_a_crowd_of_canvases_past_capacity_opens_no_gap_in_those_who_have_started():
    callers, _ = simulate(CANVASES_ON_A_GPU, [n / 100 for n in range(250)], [1.5, 4.0, 4.0])
    assert not gaps(callers)


def test_a_segment_that_needs_many_steps_is_begun_in_time_under_load():
    callers, _ = simulate(CANVASES_ON_A_GPU, [n / 8 for n in range(40)], [1.5, 4.0, 4.0])
    assert not gaps(callers)


@BOTH
def test_a_step_holds_one_models_segments_most_urgent_first(kind):
    lanes = [
        Lane(model, wants_step=True, playing=True, dry_at=dry_at)
        for model, dry_at in [(0, 5.0), (1, 3.0), (0, 1.0)]
    ]
    policy = kind([Costs(Cadence.SEGMENT, FRAME, 3.0), Costs(Cadence.SEGMENT, FRAME, 3.0)])
    assert policy.plan(lanes, 0.0).steps == [lanes[2], lanes[0]]


def test_waiting_for_text_is_no_underrun():
    lane = Lane(0)
    lane.play(1.0, now=0.0)
    assert not lane.late
    lane.play(1.0, now=1.5)
    assert lane.late
    lane.resume(now=9.0)
    lane.play(1.0, now=9.5)
    assert not lane.late


@pytest.mark.parametrize("in_need", [0, 100])
def test_a_shared_step_holds_listeners_in_danger_then_newcomers_then_the_rest(in_need):
    policy = SMALL_GPU.policy()
    width = 2 * policy.capacity(0).starts
    needy, ahead = (
        [Lane(0, wants_step=True, begun=True, playing=True, dry_at=slack) for _ in range(count)]
        for slack, count in [(tunables.DANGER - 0.1, in_need), (tunables.DANGER + 0.1, 20)]
    )
    newcomer = Lane(0, wants_step=True, dry_at=0.0)
    plan = policy.plan([*ahead, newcomer, *needy], 0.0)
    assert plan.steps == [*needy, newcomer, *ahead]
    assert plan.most == width
    assert policy.capacity(0).starts == (width - in_need - len(ahead)) / 2


@pytest.mark.parametrize(("skipped", "closes"), [(0, True), (1, False)])
def test_a_wait_is_judged_by_who_ran_and_not_by_their_place_in_the_plan(skipped, closes):
    policy = FRAMES_ON_A_GPU.policy()
    lanes = [Lane(0, wants_step=True, dry_at=since) for since in (0.0, 4.9, 4.95)]
    plan = policy.plan(lanes, 5.0)
    ran = set(lanes) - {plan.steps[skipped]}
    policy.learn(plan, Outcome(0.004, 0.0, ran, 0.08, full=True), 5.0)
    assert (policy.capacity(0).starts == 0) == closes


@pytest.mark.parametrize("each", [1e-4, 3e-4])
def test_a_step_grows_until_the_crowd_adds_its_allowance(each):
    policy = replace(FRAMES_ON_A_GPU, decode=1e-6, step_each=each).policy()
    assert 2 * policy.capacity(0).starts * each == pytest.approx(tunables.CROWD_TIME, rel=0.05)


def test_a_crowd_may_add_more_to_a_round_if_frames_are_long():
    short, long = (
        replace(FRAMES_ON_A_GPU, decode=1e-6, step_each=2e-4, hop=hop).policy().capacity(0).starts
        for hop in (960, 1920)
    )
    assert long == pytest.approx(2 * short, rel=0.05)


def test_a_step_far_wider_than_the_rehearsal_is_still_measured_by_it():
    quick = replace(FRAMES_ON_A_GPU, step_each=5e-6, decode=1e-4)
    assert quick.step_each / FRAME < quick.policy().capacity(0).share < 4 * quick.step_each / FRAME


def test_a_disturbed_rehearsal_is_corrected_by_the_crowd_that_it_admits():
    device = Device(1e-4, 0.0035, 2.5e-5, batch=1536, wait=1, cadence=Cadence.FRAME, hop=1920)
    policy = replace(device, step_each=6e-5).policy()
    assert tunables.LOAD_LIMIT / policy.capacity(0).share < 1000
    # Some 1,200 listen at a time, and each holds a place until all its audio has been played.
    callers = [Caller(n / 200, [6.0], stays=True) for n in range(1400)]
    admitted, _ = serve(device, callers, policy=policy, refuses=True)
    assert len(admitted) == len(callers) and not gaps(admitted)


def test_small_batches_do_not_make_the_device_look_full():
    policy = SMALL_GPU.policy()
    before = policy.capacity(0)
    simulate(SMALL_GPU, [n / 2 for n in range(40)], [10.0], policy=policy)
    assert policy.capacity(0) == pytest.approx(before, rel=0.02)


def test_a_device_that_slows_down_is_believed_within_seconds_and_so_is_its_recovery():
    policy = SMALL_GPU.policy()
    usual = policy.capacity(0).share
    slowed = replace(SMALL_GPU, decode=4 * SMALL_GPU.decode, step_each=4 * SMALL_GPU.step_each)
    simulate(slowed, [0.0] * 100, [6.0], policy=policy)
    assert policy.capacity(0).share == pytest.approx(4 * usual, rel=0.15)
    simulate(SMALL_GPU, [n / 60 for n in range(900)], [10.0], policy=policy, refuses=True)
    assert policy.capacity(0).share == pytest.approx(usual, rel=0.15)


@pytest.mark.parametrize("overhead", [0.02, 0.15, 0.28])
def test_a_cpu_learns_what_a_chunk_costs_besides_its_audio(overhead):
    costs = replace(SLOW_CPU, overhead=overhead).policy().costs[0].decoding
    assert (costs.rate, costs.overhead) == pytest.approx((SLOW_CPU.decode, overhead), rel=1e-3)


def test_one_stall_does_not_make_every_chunk_look_dear():
    costs = SLOW_CPU.policy().costs[0].decoding
    costs.add(1, tunables.FIRST_CHUNK, 0.4)
    costs.fit_overhead()
    assert costs.overhead <= tunables.SMALL_CHUNK


@pytest.mark.parametrize("wait", [8, 16, 32])
def test_the_more_steps_a_start_takes_the_fewer_may_be_starting(wait):
    device = replace(TOKENS_THEN_MEL, wait=wait, decode=1e-6)
    time_each = (wait + 1) * device.step_each
    assert device.policy().capacity(0).starts * time_each == pytest.approx(
        tunables.PATIENCE, rel=0.05
    )


@pytest.mark.parametrize(
    ("device", "hurries"), [(CANVASES_ON_A_GPU, True), (TOKENS_THEN_MEL, False)]
)
def test_only_a_crowded_continuous_batch_makes_a_first_chunk_wait_for_its_step(device, hurries):
    crowd = [Lane(0, wants_step=True, dry_at=0.0) for _ in range(100)]
    assert device.policy().plan([Lane(0, ready=1.0, dry_at=0.0), *crowd], 0.0).hurry == hurries


def test_a_ratio_follows_a_machine_that_slows_down():
    ratio = Ratio()
    for work in [0.01] * 1000 + [0.04] * 500:
        ratio.add(work, 1.0, work)
    assert ratio.value == pytest.approx(0.04, rel=0.01)


@pytest.mark.parametrize("playing", [False, True])
def test_a_long_opening_gives_way_to_newcomers_and_does_not_close_the_door(playing):
    policy = SENTENCES_ON_A_CPU.policy()
    dear, capacity = Lane(0, wants_step=True, playing=playing, dry_at=0.0), policy.capacity(0)
    for now in (0.03, 0.06, 0.09):
        policy.learn(policy.plan([dear], now - 0.03), Outcome(0.03, 0.0, {dear}, 0.0, True), now)
    newcomer = Lane(0, wants_step=True, dry_at=0.09)
    assert policy.plan([dear, newcomer], 0.09).steps[0] is newcomer
    assert policy.capacity(0).share == capacity.share


def test_listeners_in_danger_widen_a_step_and_keep_newcomers_out():
    needy = [Lane(0, wants_step=True, begun=True, playing=True, dry_at=0.5) for _ in range(300)]
    plan = SMALL_GPU.policy().plan([Lane(0, wants_step=True, dry_at=0.0), *needy], 0.0)
    assert (plan.steps, plan.most) == (needy, 300)


def test_a_slow_card_still_carries_a_few_listeners_with_no_gap():
    slow = replace(FRAMES_ON_A_GPU, step=0.025, step_each=6e-4)
    callers, _ = simulate(slow, [n / 5 for n in range(100)], [6.0], refuses=True)
    assert 25 < len(callers) < 60
    assert not gaps(callers)


def test_a_step_with_room_for_one_goes_on_for_a_reader_who_is_far_ahead():
    device = replace(FRAMES_ON_A_GPU, memory=0.6, wait=0)
    (caller,), _ = simulate(device, [0.0], [10.0] * 3, policy=choose_policy([Model(device)]))
    assert sum(caller.chunks) == pytest.approx(30)


def test_a_card_with_a_small_cache_admits_only_what_its_places_can_feed():
    cramped = replace(FRAMES_ON_A_GPU, step=0.012, batch=12, memory=1 / 12)
    callers, _ = simulate(cramped, [n / 20 for n in range(400)], [4.0] * 3, refuses=True)
    # Twelve places, each making 40 ms of audio in 12.
    assert 20 < tunables.LOAD_LIMIT / cramped.policy().capacity(0).share < 12 * 40 / 12
    assert len(callers) > 30 and not gaps(callers)


def test_newcomers_who_stay_for_a_whole_segment_are_not_refused_while_there_is_room():
    arrivals = [n / 80 for n in range(800)]
    callers, _ = simulate(TOKENS_THEN_MEL, arrivals, [3.4], refuses=True)
    assert len(callers) == len(arrivals) and not gaps(callers)
    assert max(caller.first_audio for caller in callers) < 0.5


def test_a_cpu_offered_ten_times_its_capacity_keeps_its_listeners_ahead():
    arrivals = [n / 10 for n in range(400)]
    callers, took = simulate(SLOW_CPU, arrivals, [2.0, 4.0], refuses=True)
    assert not gaps(callers)
    assert 6 * len(callers) / took > 0.9 / SLOW_CPU.policy().capacity(0).share
    chunks = [chunk for caller in callers for chunk in caller.chunks]
    assert sum(chunks) / len(chunks) > 1.5 * tunables.SMALL_CHUNK
