"""Which chart each reviewer reads next, and what becomes of their answers."""

import time

import numpy as np
import pandas as pd

from phenomix.app.store import TRAINING, Answer, Chart, now
from phenomix.app.study import Study
from phenomix.io.errors import InputError
from phenomix.records.sampling import RANDOM

READ_TWICE = 0.2  # The share of charts that a second reviewer gets, unless the study says otherwise.
CLAIM_SECONDS = 30 * 60  # After so long on one reviewer's screen, a chart may go to another.
GOLDEN = (5**0.5 - 1) / 2  # Its multiples spread evenly over 0 to 1, so any run of charts has nearly the right share.


class Desk:
    def __init__(self, study: Study, patients: pd.Index) -> None:
        self.study, self.store = study, study.store
        labelled = [row[0] for row in study.given.get("labels", [])]
        order = np.random.default_rng(study.given.get("seed", 0)).permutation(len(patients))
        self._shuffled = patients[order].difference(labelled, sort=False).tolist()

    @property
    def read_twice(self) -> float:
        return READ_TWICE if (share := self.store["read_twice"]) is None else share

    def current(self, reviewer: str) -> Chart | None:
        """The chart on this reviewer's screen, which stays theirs until they answer. None if there is none to read."""
        with self.store.transaction():
            return self._current(reviewer)

    def upcoming(self, reviewer: str, n: int) -> list[str]:
        """The patients whom this reviewer is likely to get next."""
        charts = self.store.charts(self.study.phase)
        patients = [chart.patient_id for chart in self._waiting(reviewer, charts)]
        if self.study.phase == TRAINING:
            patients += [patient for patient, _, _ in self._unseen(charts, n)]
        return patients[:n]

    def awaiting_second(self, charts: list[Chart]) -> list[Chart]:
        share = self.read_twice
        return [chart for chart in charts if len(chart.answers) == 1 and chart.id * GOLDEN % 1 < share]

    def answer(
        self, chart: Chart, reviewer: str, answer: str, onset: str, comment: str, seconds: float, settles: bool = False
    ) -> None:
        """A second answer to one chart, as from a second tab, does not replace the first."""
        with self.store.transaction():
            chart = next(own for own in self.store.charts(chart.phase) if own.id == chart.id)
            if settles and not chart.disputed:
                raise InputError("That chart has been settled already, so your answer was not recorded.")
            if not settles and any(own.reviewer == reviewer for own in chart.readings):
                raise InputError(
                    "You had answered that chart already, perhaps in another tab. The first answer stands."
                )
            given = {"answer": answer, "onset": onset, "comment": comment, "seconds": round(seconds, 1)}
            self.store.insert("answers", chart=chart.id, reviewer=reviewer, settles=settles, time=now(), **given)
            self.store.run("DELETE FROM claims WHERE reviewer = ? AND chart = ?", reviewer, chart.id)
            if not settles:
                self._current(reviewer)  # Now, which spares the next page a write to the disk.
        self._export(chart.phase)
        if chart.phase != self.study.phase:
            raise InputError("The model was frozen meanwhile. Your answer is on record, but the model will not use it.")

    def last_answer(self, reviewer: str) -> Answer | None:
        """The one that this reviewer may take back."""
        own = [each for chart in self.store.charts(self.study.phase) for each in chart.answers]
        return max((each for each in own if each.reviewer == reviewer), default=None)

    def undo(self, reviewer: str, answer_id: int) -> Answer:
        """Take back the reviewer's last answer, and put its chart on their screen again."""
        with self.store.transaction():
            answer = self.last_answer(reviewer)
            if answer is None or answer.id != answer_id:
                raise InputError("That is no longer your last answer, so nothing was undone.")
            self.store.run("UPDATE answers SET undone = ? WHERE id = ?", now(), answer.id)
            if not answer.settles:
                self._claim(reviewer, answer.chart)
        self._export(self.study.phase)
        return answer

    def _current(self, reviewer: str) -> Chart | None:
        charts = self.store.charts(self.study.phase)
        claimed = dict(self.store.run("SELECT reviewer, chart FROM claims")).get(reviewer)
        chart = next((chart for chart in charts if chart.id == claimed and not chart.read_by(reviewer)), None)
        if chart is None and (chart := self._next(reviewer, charts)):
            self._claim(reviewer, chart.id)
        return chart

    def _export(self, phase: str) -> None:
        with self.store.transaction():
            self.study.export(phase)

    def _claim(self, reviewer: str, chart: int) -> None:
        self.store.run("REPLACE INTO claims VALUES (?, ?, ?)", reviewer, chart, time.time())

    def _next(self, reviewer: str, charts: list[Chart]) -> Chart | None:
        if waiting := self._waiting(reviewer, charts):
            return waiting[0]
        if self.study.phase == TRAINING and (unseen := self._unseen(charts, 1)):
            [(patient, design, fit)] = unseen
            self.store.run("DELETE FROM queue WHERE patient_id = ?", patient)
            number = self.store.insert("charts", patient_id=patient, phase=TRAINING, design=design, fit=fit)
            return Chart(number, patient, TRAINING, design, fit)
        # What is left is on other screens, and their reviewers may have gone home.
        return next((chart for chart in charts if not chart.answers), None)

    def _waiting(self, reviewer: str, charts: list[Chart]) -> list[Chart]:
        """Those that want a first or a second reading and are on nobody's screen, in the order of the draw."""
        claims = self.store.run("SELECT chart FROM claims WHERE since > ?", time.time() - CLAIM_SECONDS)
        again = {chart.id for chart in self.awaiting_second(charts) if not chart.read_by(reviewer)}
        return [chart for chart in charts if (not chart.answers or chart.id in again) and (chart.id,) not in claims]

    def _unseen(self, charts: list[Chart], n: int) -> list[tuple[str, str, int | None]]:
        """The model's picks and then random patients, so that nobody waits for a fit. With their designs and fits."""
        seen = {chart.patient_id for chart in charts}
        picks = self.store.run("SELECT patient_id, design, fit FROM queue ORDER BY place")
        picks += [(patient, RANDOM, None) for patient in self._shuffled[: len(seen) + n]]
        return [pick for pick in picks if pick[0] not in seen][:n]
