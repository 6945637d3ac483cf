"""Commands whose parameters may be groups of settings, each field an option, a variable and a TOML key."""

import dataclasses
import functools
import inspect
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from hcd.errors import InputError
from hcd.settings import Option

_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_OPTION_NAMES: set[str] = set()


def command(function: Callable[..., None]) -> Callable[..., None]:
    """What Typer needs: `function` with its dataclass parameters spread into options, and --config."""

    @functools.wraps(function)
    def spread(*, config: Path | None, **values: Any) -> None:
        _call(function, values)

    config = typer.Option(
        envvar="HCD_CONFIG", metavar="FILE", help="A TOML file of options.", is_eager=True, callback=_read_config
    )
    parameters = [
        *_parameters(function),
        inspect.Parameter("config", _KEYWORD, default=None, annotation=Annotated[Path | None, config]),
    ]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread


def _call(target: Callable[..., Any], values: dict[str, Any]) -> Any:
    return target(
        **{
            name: _call(parameter.annotation, values) if _is_group(parameter) else values[name]
            for name, parameter in inspect.signature(target).parameters.items()
        }
    )


def _is_group(parameter: inspect.Parameter) -> bool:
    return dataclasses.is_dataclass(parameter.annotation)


def _parameters(target: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    for name, parameter in inspect.signature(target).parameters.items():
        if _is_group(parameter):
            yield from _parameters(parameter.annotation)
            continue
        kind, about = get_args(parameter.annotation)
        if isinstance(about, Option):
            _OPTION_NAMES.add(name)
            about = _typer_option(name, about, parameter.default)
        yield parameter.replace(kind=_KEYWORD, annotation=Annotated[kind, about])


def _typer_option(name: str, option: Option, default: Any) -> Any:
    flag = option.flag or f"--{name.replace('_', '-')}"

    def parse(value: Any) -> Any:
        try:
            return option.parse and option.parse(str(value))
        except InputError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(
        flag,
        help=option.help,
        metavar=option.metavar,
        envvar=f"HCD_{name.upper()}",
        show_envvar=False,
        # Never True, which would show the value in the --config file instead, and that may be a secret.
        show_default=option.shown or (str(default) if default and default is not inspect.Parameter.empty else False),
        parser=parse if option.parse else None,
    )


def _read_config(context: typer.Context, path: Path | None) -> None:
    if path is None:
        return
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    # One file serves every command, so a key is only wrong if no command has it.
    if unknown := sorted(values.keys() - _OPTION_NAMES):
        raise InputError(f"{path}: no command has an option --{unknown[0].replace('_', '-')}")
    repeatable = {parameter.name for parameter in context.command.params if parameter.multiple}
    context.default_map = {name: _listed(value) if name in repeatable else value for name, value in values.items()}


def _listed(value: Any, prefix: str = "") -> list[str]:
    """A repeatable option's values. A table, with dotted keys or not, gives KEY=VALUE for each entry."""
    if isinstance(value, dict):
        return [item for key, inner in value.items() for item in _listed(inner, f"{prefix}{key}.")]
    texts = [str(item).lower() if isinstance(item, bool) else str(item) for item in _as_list(value)]
    return [f"{prefix[:-1]}={','.join(texts)}"] if prefix else texts


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
