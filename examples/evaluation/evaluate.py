"""Grades 200 small programs, each in a clean, offline sandbox, and prints a summary."""

import time
from collections import Counter

from hutch import Pool, Sandbox

# Stand-ins for a model's answers to "read n, and print the sum of the numbers from 1 to n".
RIGHT = ["n = int(input()); print(n * (n + 1) // 2)", "print(sum(range(int(input()) + 1)))"]
WRONG = "print(sum(range(int(input()))))"
CRASHING = "print(sum(range(input() + 1)))"
SLOW = "import time; time.sleep(600)"
PROGRAMS = (RIGHT * 20 + [WRONG] * 6 + [CRASHING] * 3 + [SLOW]) * 4


def grade(env: Sandbox, case: tuple[int, str]) -> str:
    n, program = case
    env.files.write_text("solution.py", program)
    result = env.run(["python3", "solution.py"], input=f"{n}\n", timeout=3)
    if result.timed_out:
        return "too slow"
    if result.returncode != 0:
        return "crashed"
    return "passed" if result.stdout.strip() == str(n * (n + 1) // 2) else "wrong answer"


with Pool(size=8, warm=2, network="offline") as pool:
    began = time.monotonic()
    verdicts = Counter(verdict for _, verdict in pool.as_completed(grade, enumerate(PROGRAMS, 1)))

for verdict, count in verdicts.most_common():
    print(f"{count:4} {verdict}")
print(f"{verdicts.total():4} programs in {time.monotonic() - began:.1f} s")
