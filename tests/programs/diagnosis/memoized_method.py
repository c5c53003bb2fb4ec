# expect: growing
# held by: render
# The cache of a method keeps every instance.
import functools
import time


class Page:
    def __init__(self, number):
        self.rows = [f"{number}:{row}" for row in range(50)]  # CAUSE

    @functools.cache
    def render(self):
        return len(self.rows)


for request in range(8000):
    Page(request).render()  # ALSO
    if request % 50 == 0:
        time.sleep(0.01)
