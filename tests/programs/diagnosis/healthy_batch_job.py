# expect: healthy
# It loads its data, works on it, and builds a report in its last moments.
import json
import time

rows = [{"id": number, "name": f"customer {number}"} for number in range(100_000)]
for _ in range(20):
    names = sorted(row["name"] for row in rows[::10])
    time.sleep(0.1)
report = [json.dumps(row) for row in rows[:40_000]]
