from tandem.edge.waiting import FairQueue, Job
from tandem.link.wire import Request, Status


def filled(limit, vehicles):
    queue = FairQueue(limit)
    jobs = [Job(vehicle, Request(0, frame, bytes(8), 100, b""), 0) for frame, vehicle in enumerate(vehicles)]
    for job in jobs:
        queue.put(job)
    return queue, jobs


def skipped(jobs):
    return [job.request.frame for job in jobs if job.reply.done() and job.reply.result().status == Status.SKIPPED]


def test_vehicles_take_turns():
    queue, _ = filled(10, "aaabbc")
    assert [queue.take().request.frame for _ in range(6)] == [0, 3, 5, 1, 4, 2]


def test_a_vehicle_that_floods_loses_only_its_own_oldest_requests():
    queue, jobs = filled(100, "b" + "a" * 50)
    assert (len(queue), skipped(jobs)) == (4, list(range(1, 48)))


def test_a_full_queue_takes_room_from_the_vehicle_with_the_most():
    queue, jobs = filled(4, "baaacd")
    assert (len(queue), skipped(jobs)) == (4, [1, 2])


def test_closing_leaves_no_caller_waiting():
    queue, jobs = filled(4, "ab")
    queue.close()
    jobs.append(Job("c", Request(0, 2, bytes(8), 100, b""), 0))
    queue.put(jobs[-1])
    assert (queue.take(), skipped(jobs)) == (None, [0, 1, 2])
