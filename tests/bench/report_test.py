"""From figures to verdicts, tables and the chart."""

import unittest
from pathlib import Path
from xml.etree import ElementTree

import chart
import tables
import targets
from loaders import LOADERS
from scenarios import SCENARIOS
from settings import CORES, Settings
from trials import Results


def figures(rate, mebibytes=100):
    return [
        {
            "samples_per_second": rate,
            "samples_per_cpu_second": rate / 2,
            "peak_rss_bytes": mebibytes * 2**20,
            "first_batch_seconds": 0.25,
        }
    ]


def photos():
    runs = {
        "photos/stoker": figures(2000, 200),
        "photos/tf.data": figures(1600, 500),
        "photos/pytorch": figures(1000, 400),
        "photos/libjpeg-turbo": figures(2500, 1),
    }
    problems = {"photos/dali": "missing: no", "photos/cache-memory": "failed: unknown flag"}
    return Results(runs, problems)


def verdicts(results):
    return {each.target: (each.value, each.met) for each in targets.judge(results)}


class Verdicts(unittest.TestCase):
    def test_each_target_takes_the_right_rival(self):
        found = verdicts(photos())
        self.assertEqual(found["photos / fastest peer that antialiases"], (2, "yes"))
        self.assertEqual(found["photos / fastest peer"], (1.25, "no"))
        self.assertEqual(found["photos / libjpeg-turbo"], (0.8, "yes"))
        self.assertEqual(found["Peak memory / leanest peer's"], (0.5, "yes"))

    def test_a_recipe_is_held_against_the_fastest_of_its_own_peers(self):
        rates = {"stoker": 560, "albumentations": 200, "dali": 100, "pytorch": 50}
        results = photos()
        for workload in "masks", "views":
            results.runs |= {f"{workload}/{name}": figures(rate) for name, rate in rates.items()}
        found = verdicts(results)
        self.assertEqual(found["masks / fastest peer"], (2.8, "yes"))
        self.assertEqual(found["views / fastest peer"], (2.8, "no"))

    def test_what_failed_is_shown_and_what_was_not_chosen_is_not(self):
        found = verdicts(photos())
        self.assertEqual(found["Cache in memory / fastest peer"], (None, "failed"))
        self.assertEqual(found["Cores that serial work allows, photos"], (None, "failed"))
        self.assertNotIn("small / tf.data", found)

    def test_the_queue_is_judged_by_its_worst_case(self):
        rates = {
            f"{queue}/producers:{p}/consumers:{c}": rate
            for queue, rate in (("tbb", 10), ("fifo", 30), ("fifo_batches", 60))
            for p in (1, 2, 4)
            for c in (1, 2, 4)
        }
        rates["fifo/producers:4/consumers:1"] = 5
        found = verdicts(Results({"queues": [rates]}))
        self.assertEqual(found["FIFO queue / TBB's, singly"], (0.5, "no"))
        self.assertEqual(found["FIFO queue / TBB's, in batches of 64"], (6, "yes"))

    @unittest.skipIf(len(CORES) < 2, "one core cannot be set against two")
    def test_a_whole_run_judges_every_target(self):
        settings = Settings(Path(), Path(), Path(), seconds=1, long_run_seconds=1)
        names = [trial.name for scenario in SCENARIOS.values() for trial in scenario(settings)]
        names += [loader.trial_name(work) for loader in LOADERS for work in loader.workloads]
        results = Results({"photos/dali": figures(1)}, dict.fromkeys(names, "failed: no"))
        self.assertEqual(list(verdicts(results)), [name for name, _, _ in targets.targets()])


class Output(unittest.TestCase):
    def test_the_table_has_each_loaders_figures(self):
        lines = tables.loaders_table(photos()).splitlines()
        rows = [[cell.strip() for cell in line.split("|")[2:-1]] for line in lines]
        self.assertIn(
            ["PyTorch DataLoader", "1,000", "1,000 to 1,000", "500", "400", "0.250", "2.00"], rows
        )
        self.assertIn(["DALI, CPU", "missing", "", "", "", "", ""], rows)

    def test_bars_are_as_long_as_their_rates(self):
        picture = ElementTree.fromstring(chart.svg(photos(), "a <caption> & more"))
        bars = picture.findall("{*}rect")[1:]
        self.assertEqual([bar.get("class") for bar in bars], ["limit", "stoker", "peer", "peer"])
        for bar, rate in zip(bars, (2500, 2000, 1600, 1000), strict=True):
            self.assertAlmostEqual(float(bar.get("width")) / chart.BARS, rate / 2500, places=3)
