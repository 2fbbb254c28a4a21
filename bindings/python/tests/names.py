"""Prints the package's public names, for api/python.txt."""

import dataclasses
import inspect

import collage


def describe(name, thing):
    if inspect.isclass(thing):
        print(
            name,
            "is",
            *(base.__name__ for base in thing.__bases__ if base.__name__ not in ("Resource", "Versioned", "Follower")),
            "class",
        )
        fields = {field.name for field in dataclasses.fields(thing)} if dataclasses.is_dataclass(thing) else set()
        for member in sorted({*dir(thing), *inspect.get_annotations(thing), *fields} - set(dir(Exception))):
            if not member.startswith("_") and not issubclass(thing, Exception):
                describe(f"{name}.{member}", getattr(thing, member, None))
        if thing in (collage.Node, collage.FrameLock, collage.Typed):
            describe(name, thing.__init__)
    elif inspect.isfunction(thing):
        for i, parameter in enumerate(inspect.signature(thing).parameters.values()):
            place = f" at {i}" if parameter.kind == parameter.POSITIONAL_OR_KEYWORD else ""
            print(f"{name}({parameter.replace(annotation=parameter.empty) if i else ''}){place if i else ''}")
    else:
        print(name, *(["=", thing] if isinstance(thing, int) else []))


for public in collage.__all__:
    describe(public, getattr(collage, public))
