"""Formats an evaluation as a text table, or as data for JSON."""

import os
from collections import Counter
from dataclasses import asdict
from typing import Any

from rankvec.display import escape_unprintable
from rankvec.evaluation.scores import AnalogyCounts, AnalogyResult, Evaluation

_Cells = tuple[str, str, str, str]


def build_report_data(evaluation: Evaluation) -> dict[str, Any]:
    """Scores are fractions, or None where too few entries are covered."""
    names = _get_set_names(evaluation)
    return {
        "analogy": [
            _build_analogy_data(result) | {"name": names[result.path], "path": result.path}
            for result in evaluation.analogy
        ],
        "analogy_total": _build_analogy_data(evaluation.analogy_total) if evaluation.analogy else None,
        "similarity": [{"name": names[result.path], **asdict(result)} for result in evaluation.similarity],
        "mean_similarity": evaluation.mean_similarity,
        **{name: build_report_data(part) for name, part in _get_subword_parts(evaluation).items()},
    }


def _get_subword_parts(evaluation: Evaluation) -> dict[str, Evaluation]:
    parts = {"composed": evaluation.composed, "combined": evaluation.combined}
    return {name: part for name, part in parts.items() if part is not None}


def format_report_table(evaluation: Evaluation) -> str:
    blocks = _format_blocks(evaluation)
    for name, part in _get_subword_parts(evaluation).items():
        blocks += _format_blocks(part, f", {name}", lists_sections=False)
    widths = [max(len(cells[column]) for block in blocks for cells in block) for column in range(4)]
    layout = "{{:<{}}}  {{:>{}}}  {{:>{}}}  {{:>{}}}".format(*widths)
    return "\n\n".join("\n".join(layout.format(*cells).rstrip() for cells in block) for block in blocks)


def _format_blocks(
    evaluation: Evaluation, title_suffix: str = "", lists_sections: bool = True
) -> list[list[_Cells]]:
    names = _get_set_names(evaluation)
    blocks: list[list[_Cells]] = []
    if evaluation.analogy:
        block = [(f"Analogy{title_suffix}", "Accuracy", "Covered", "")]
        for result in evaluation.analogy:
            block += _format_analogy_summary(names[result.path], result)
            if lists_sections and len(result.sections) > 1:
                block += [_format_counts(f"    {section.name}", section) for section in result.sections]
        if len(evaluation.analogy) > 1:
            block += _format_analogy_summary("total", evaluation.analogy_total)
        blocks.append(block)
    if evaluation.similarity:
        block = [(f"Similarity{title_suffix}", "Spearman", "Covered", "")]
        for pairs in evaluation.similarity:
            score = _format_score(pairs.spearman, ".3f")
            block.append(
                (escape_unprintable(names[pairs.path]), score, *_format_coverage(pairs.covered, pairs.total))
            )
        if len(evaluation.similarity) > 1:
            block.append(("mean", _format_score(evaluation.mean_similarity, ".3f"), "", ""))
        blocks.append(block)
    return blocks


def _get_set_names(evaluation: Evaluation) -> dict[str, str]:
    """Maps each set's path to its file name without the suffix, or to the path if that is not unique."""
    paths = [result.path for result in evaluation.analogy] + [result.path for result in evaluation.similarity]
    names = {path: os.path.splitext(os.path.basename(path))[0] for path in paths}
    name_counts = Counter(names.values())
    return {path: name if name_counts[name] == 1 else path for path, name in names.items()}


def _build_analogy_data(result: AnalogyResult) -> dict[str, Any]:
    return {
        **_build_counts_data(result.overall),
        "semantic": _build_counts_data(result.semantic),
        "syntactic": _build_counts_data(result.syntactic),
        "sections": [_build_counts_data(section) for section in result.sections],
    }


def _format_analogy_summary(label: str, result: AnalogyResult) -> list[_Cells]:
    parts = [result.semantic, result.syntactic] if result.semantic.total and result.syntactic.total else []
    return [
        _format_counts(label, result.overall),
        *(_format_counts(f"  {part.name}", part) for part in parts),
    ]


def _build_counts_data(counts: AnalogyCounts) -> dict[str, Any]:
    return {**asdict(counts), "accuracy": counts.accuracy}


def _format_counts(label: str, counts: AnalogyCounts) -> _Cells:
    return (
        escape_unprintable(label),
        _format_score(counts.accuracy, ".2%"),
        *_format_coverage(counts.covered, counts.total),
    )


def _format_score(value: float | None, format_spec: str) -> str:
    return "-" if value is None else format(value, format_spec)


def _format_coverage(covered: int, total: int) -> tuple[str, str]:
    return f"{covered}/{total}", f"{covered / total:.1%}" if total else ""
