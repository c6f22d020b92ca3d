"""What a measured folder cost, and how sure its times are: python -m scripts.timing_speed DIR"""

import sys

import numpy as np

import ptxlab

lab = ptxlab.load(sys.argv[1])
rows, runs = lab.variants.dropna(subset="time_us"), lab.times.stored.values()
each = np.concatenate([np.full(len(run.rows), run.seconds / len(run.rows)) for run in runs])
found = ptxlab.compare(lab)
width = 100 * (found.ratios["hi"] / found.ratios["ratio"] - 1)
twins = 100 * (rows.drop_duplicates("timing_id")["twin_ratio"] - 1).abs()
identical = found.ratios[found.ratios["identical_code"]]

print(f"{', '.join(rows['gpu'].unique())}: {len(rows)} rows of {len(runs)} benchmarks in {each.sum():.1f} s")
print(f"wall time a variant, all told: median {np.median(each):.3f} s, mean {each.mean():.3f} s")
print(f"interval at {found.level:.4%}: median ±{width.median():.2f}%, {(width <= 1).mean():.0%} within ±1%")
print(f"twin against original: median {twins.median():.2f}%, at most {twins.max():.2f}%")
print(f"identical machine code: {identical['verdict'].value_counts().to_dict()}")
print(f"driver's figures differ from ptxas's in {rows['driver_mismatch'].count()} rows")
