"""How often the files that the agent is told of include one that the real change touched.

python -m benchmarks.named_files DATA CLONES CACHE
"""

from benchmarks import metrics, replay
from sizeup.routing.decide import look_first


def report(replayed):
    typed = [pair for pair in replayed if pair[0]["source"] == "entire-opening"]
    rows = [["Requests", "Count", "Told of files", "Of those, one is right"]]
    for name, group in (("Typed prompts", typed), ("All", replayed)):
        told = [(row, files) for row, evidence in group if (files := look_first(evidence))]
        right = sum(not set(files).isdisjoint(row["files"]) for row, files in told)
        shares = len(told) / len(group), right / len(told)
        rows.append([name, str(len(group)), *(f"{share:.0%}" for share in shares)])
    return metrics.table(rows)


if __name__ == "__main__":
    args = replay.arguments(__doc__).parse_args()
    print(report(replay.replay(args.data, args.clones, args.cache)))
