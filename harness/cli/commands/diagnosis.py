"""The commands that check the installation."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ...errors import HarnessError, InputError, Unavailable
from .. import flags
from ..output import print_json, print_wrapped

commands = typer.Typer()


@commands.command()
def doctor(
    download: Annotated[bool, typer.Option("--download", help="Fetch the models, for use offline.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Train, decode and score on random weights, and compare with plain fp32.")
    ] = False,
    device: flags.Device = None,
    system: Annotated[list[str] | None, typer.Option("--system", metavar="NAME", help="Only this system.")] = None,
    protocol: Annotated[str | None, typer.Option("--protocol", metavar="NAME", help="Only its metrics.")] = None,
    metrics: flags.Metrics = None,
    models: flags.Models = None,
    set: flags.Set = None,
    plugin: flags.Plugin = None,
    as_json: flags.Json = False,
) -> None:
    """Say which metrics and systems can run, and how to fix the rest."""
    from ...diagnostics.doctor import Doctor
    from ...execution.machine import Device
    from ...execution.settings import load_settings

    if check:
        if download or system or protocol or metrics or set or plugin:
            raise InputError("--check runs models of its own. Give it only --device, --models and --json.")
        return _check_device(device, models, as_json)
    settings = load_settings(protocol=protocol, metrics=metrics, models=models, set=set, plugin=plugin, device=device)
    if device:
        Device(settings.device)()
    examiner = Doctor(settings, download)
    is_narrowed = bool(system or protocol or metrics)
    if is_narrowed:
        findings = [*(examiner.chosen_metrics() if protocol or metrics else []), *examiner.systems(system or [])]
    else:
        findings = list(examiner.everything())
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        for kind in dict.fromkeys(finding.kind for finding in findings):
            print(f"{kind.capitalize()}s")
            for finding in (each for each in findings if each.kind == kind):
                print_wrapped(f"{'ready' if finding.ready else 'cannot run':<11} {finding.name}", 2, 12)
                if finding.problem:
                    print_wrapped(finding.problem, 16, 0)
    if is_narrowed and (failed := [finding.name for finding in findings if not finding.ready]):
        raise Unavailable(f"Of what was asked for, {', '.join(failed)} cannot run.")


def _check_device(wanted: str | None, models: str | None, as_json: bool) -> None:
    from ...execution.machine import Device, describe_machine
    from ...execution.settings import load_settings
    from ...toolkit.checkpoints.finding import quiet_model_libraries

    settings = load_settings(device=wanted, models=models)
    quiet_model_libraries()
    device = Device(settings.device)()

    from ...diagnostics.checkup.checks import run_checks
    from ...diagnostics.checkup.models import SIZES

    size = "small" if device == "cpu" and not models else settings.models
    machine, results = describe_machine(device), []
    if not as_json:
        print_wrapped(
            f"{device} · {machine['hardware']} · torch {machine['versions']['torch']} · {size} models, random"
        )
    for result in run_checks(SIZES[size], device):
        results.append(result)
        if not as_json:
            print_wrapped(f"{'passed' if result.passed else 'FAILED'}  {result.name}: {result.detail}", 2, 8)
            if result.cost:
                print_wrapped(f"{result.cost}, beside {result.reference_cost} for {result.reference}", 10, 0)
    if as_json:
        print_json({"machine": machine, "models": size, "checks": [asdict(result) for result in results]})
    if failed := [result.name for result in results if not result.passed]:
        raise HarnessError(
            f"On {device}, these checks failed: {'; '.join(failed)}. Use another precision or --device for that work."
        )


@commands.command()
def verify(
    run_file: Annotated[Path | None, typer.Argument(help="Its captions. Default: those of other images.")] = None,
    data: flags.Data = None,
    split: flags.Split = None,
    limit: Annotated[int | None, typer.Option("--limit", metavar="N", help="The first N images. Default: 32.")] = None,
    protocol: flags.Protocol = None,
    metrics: Annotated[
        str | None, typer.Option("--metrics", metavar="A,B", help="Some of bertscore, bleurt, rouge1 and chexbert.")
    ] = None,
    set: flags.Set = None,
    device: flags.Device = None,
    as_json: flags.Json = False,
) -> None:
    """Score a sample with our metrics and with the organizers' libraries, and compare."""
    from ...diagnostics.verify import verify as compare
    from ...execution.job import Job
    from ...execution.settings import load_settings

    chosen = {"data": data, "split": split, "limit": limit, "protocol": protocol, "metrics": metrics}
    with Job(load_settings(set=set, device=device, **chosen)) as job:
        comparisons = compare(job, run_file)
    if as_json:
        print_json([asdict(each) for each in comparisons])
    else:
        for each in comparisons:
            verdict = "agrees" if each.passed else "DIFFERS"
            print_wrapped(
                f"{each.metric} {verdict}: the largest difference in {each.pairs} pairs is {each.difference:.1e} "
                f"(allowed: {each.tolerance:.0e}), at {each.at}"
            )
            print_wrapped(each.signature, 2, 0)
    if failed := [each.metric for each in comparisons if not each.passed]:
        raise HarnessError(
            f"{', '.join(failed)} did not give the organizers' scores. Use dtype=float32, and try --device cpu."
        )
