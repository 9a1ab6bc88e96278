from concurrent.futures import Future

from tandem.cloud.workers import attempt


class Inline:
    """A worker in the test's own process, which spares a child's import of torch."""

    def __init__(self):
        self.jobs = 0

    def submit(self, job):
        self.jobs += 1
        future = Future()
        future.set_result(attempt(job))
        return future
