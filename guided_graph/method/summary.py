"""A result in words."""

from guided_graph.records import Result

_CUT_SHORT = {
    "deadline": " The deadline ended the run.",
    "max_total_tokens": " The token cap ended the run.",
    "one_wave": " There was no verifier to choose among them.",
}


def confidence(result: Result) -> str:
    """One line on how far to trust the answer."""
    agreement, winner = result["agreement"], result["winner"]
    ending = _CUT_SHORT.get(result["stop_reason"] or "", "")
    if missing := sum(fault["missing_samples"] for fault in result["errors"]):
        ending += f" {missing} samples are missing, because requests failed."
    if winner is None:
        return f"Undecided: no sample gave an answer.{ending}"
    concepts = agreement["concepts"]
    backing = f", from {concepts} concept{'s' * (concepts > 1)}" if concepts else ""
    score = f" The verifier scored it {winner['score']:g}." if "score" in winner else ""
    verdict = "Decided" if agreement["decided"] else "Undecided"
    return f"{verdict}: {agreement['votes']} of {agreement['total']} votes{backing}.{score}{ending}"
