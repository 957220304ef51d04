"""`multicache replay`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from multicache.cli.options import (
    FILE,
    column_option,
    encoder_option,
    json_option,
    judge_options,
    sheet_option,
)
from multicache.cli.terminal import aligned, counted
from multicache.evaluation import EmbedOnce, Request, read_trace, split_history
from multicache.evaluation.advice import Advice, Prices, caveats, recommend
from multicache.evaluation.comparison import Comparison, Trial
from multicache.evaluation.traces import read_curated
from multicache.modality import Judge
from multicache.text.modality import TextModality

_POSITIVE = click.FloatRange(0, 1e9, min_open=True)


@click.command(context_settings={"show_default": True})
@click.argument("trace", type=FILE)
@column_option("prompt", "prompts")
@column_option("label", "labels, which prompts with the same answer share")
@column_option("answer", "the model's answers")
@column_option("scope", "scopes, such as tenants")
@column_option("time", "times, by which answers expire")
@click.option(
    "--time-format",
    metavar="FORMAT",
    help="How times are written, as for strptime: '%d/%m/%Y %H:%M'. Default: ISO 8601 or Unix.",
)
@sheet_option
@click.option("--no-labels", is_flag=True, help="Ignore a column that is headed like labels.")
@click.option("--limit", type=click.IntRange(1), help="Use only the first so many requests.")
@click.option("--faq", type=FILE, help="Curate this file, and replay the whole trace.")
@click.option(
    "--history",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.2,
    help="With labels and no --faq, curate from this share of the trace, and replay the rest.",
)
@encoder_option
@click.option(
    "--threshold",
    "thresholds",
    type=click.FloatRange(0, 1),
    multiple=True,
    help="Try this threshold, in place of a search for the best. Repeat it for each.",
)
@click.option(
    "--error-budget",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=TextModality.error_budget,
    help="The share of requests that may get a wrong answer.",
)
@click.option("--ttl", type=_POSITIVE, help="Seconds that an answer lives. Default: the cache's.")
@judge_options
@click.option(
    "--sample",
    type=click.IntRange(1),
    default=200,
    help="Without labels, how many hits of each policy the judge grades.",
)
@click.option("--model-price", type=_POSITIVE, default=0.01, help="The price of one model call.")
@click.option(
    "--judge-price", type=click.FloatRange(0, 1e9), default=0.001, help="That of one judge call."
)
@click.option("--report", type=FILE, help="Write an HTML page here.")
@json_option
def replay(
    trace: Path,
    no_labels: bool,
    limit: int | None,
    faq: Path | None,
    history: float,
    encoder: str | None,
    thresholds: Sequence[float],
    error_budget: float,
    ttl: float | None,
    judge: Judge | None,
    sample: int,
    model_price: float,
    judge_price: float,
    report: Path | None,
    as_json: bool,
    **columns: Any,
) -> None:
    """Compare policies on your own traffic, and recommend settings.

    TRACE is a CSV, TSV, JSON Lines, YAML, xlsx or Parquet file with a column of prompts. Labels
    show which hits are wrong; without them a judge grades a sample. No model is called.
    """
    if report is not None and report.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("the name must end in .html.", param_hint="--report")
    if report is not None and not report.parent.is_dir():
        raise click.BadParameter(f"there is no folder {report.parent}.", param_hint="--report")
    if (ttl or columns["time_format"]) and columns["time_column"] is None:
        raise click.UsageError("--ttl and --time-format need --time-column.")
    if no_labels and columns["label_column"] is not None:
        raise click.UsageError("Give --label-column or --no-labels, not both.")
    requests = read_trace(trace, labels=not no_labels, **columns)[:limit]
    curated, requests, summary = _curation(requests, faq, history)
    comparison = Comparison(
        requests,
        curated,
        EmbedOnce(encoder or TextModality.default_encoder),
        judge,
        error_budget,
        sample,
        limits={} if ttl is None else {"ttl": ttl},
    )
    trials = comparison.trials(thresholds)
    prices = Prices(model_price, judge_price)
    advice = recommend(comparison, trials, prices, encoder)
    notes = list(caveats(comparison, trials))
    if as_json:
        click.echo(_json(trials, prices, advice, notes))
    else:
        click.echo("\n\n".join([summary, _table(trials, prices), _footer(prices, advice, notes)]))
    if report is not None:
        from multicache.evaluation.page import write_page

        facts = {"trace": trace.name, "summary": summary, "caveats": notes}
        write_page(report, comparison, trials, advice, prices, **facts)


def _curation(
    requests: list[Request], faq: Path | None, history: float
) -> tuple[list[Request], list[Request], str]:
    """The curated answers, the requests to replay, and a sentence about them."""
    labels = {request.label for request in requests} - {None}
    curated: list[Request] = []
    rest, origin = requests, ""
    if faq is not None:
        curated, origin = read_curated(faq, requests), " from the FAQ"
    elif labels and history:
        curated, rest = split_history(requests, history)
        origin = f" from the {len(requests) - len(rest):,} requests before them"
    summary = (
        f"Replayed {counted(len(rest), 'request')} ({counted(len(labels), 'label')}), "
        f"with {counted(len(curated), 'answer')} curated{origin}."
    )
    return curated, rest, summary


def _table(trials: Sequence[Trial], prices: Prices) -> str:
    rows = [["Policy", "Hits", "Curated", "Wrong", "At most", "Judged", "Net saving"]]
    for trial in trials:
        run, error = trial.run, trial.error
        rows.append(
            [
                trial.name,
                f"{run.hits / run.requests:.1%}",
                f"{run.curated / run.requests:.1%}",
                "?" if error is None else f"{error.estimate:.2%}",
                "?" if error is None else f"{error.high:.2%}",
                f"{run.judged / run.requests:.1%}",
                f"{prices.saving(trial) / (run.requests * prices.model):.1%}",
            ]
        )
    return aligned(rows)


def _footer(prices: Prices, advice: Sequence[Advice], notes: Sequence[str]) -> str:
    lines = [
        "Shares are of requests. 'At most' is the top of the 95% interval. The saving is a share",
        f"of the model's bill, at {prices.model:g} a model call and {prices.judge:g} a judge call.",
        "",
    ]
    if advice:
        lines += ["Recommended", *(f"  {each.when}: {each.settings}" for each in advice), ""]
    return "\n".join([*lines, *(f"Note: {note}" for note in notes)]).rstrip()


def _json(
    trials: Sequence[Trial], prices: Prices, advice: Sequence[Advice], notes: Sequence[str]
) -> str:
    policies = [
        {
            "policy": trial.policy,
            "threshold": trial.threshold,
            "requests": trial.run.requests,
            "hits": trial.run.hits,
            "curated": trial.run.curated,
            "error": trial.error and trial.error._asdict(),
            "judged": trial.run.judged,
            "judge_calls": trial.run.stats.judge_calls,
            "net_saving": prices.saving(trial),
        }
        for trial in trials
    ]
    recommended = {each.when: each.settings for each in advice}
    return json.dumps({"policies": policies, "recommended": recommended, "notes": notes}, indent=2)
