"""Which MIOpen to install, and the packages that it needs."""

import re
from dataclasses import dataclass
from functools import cache, partial
from operator import eq, ge, gt, le, lt

from debian import deb822
from debian.debian_support import version_compare

from pymiopen._virtual.debian.archive import Suite
from pymiopen._virtual.debian.mirrors import Mirror, MissingFileError, SignedFile
from pymiopen._virtual.debian.versions import SUITES, TESTED, upstream
from pymiopen.errors import SetupError

_LIBRARY = "libmiopen1"
_REPLACED = re.compile(r"lib(rocblas|amdhip64-\d|hsa|drm|numa|elf)")  # the virtual device replaces these
_WITHOUT_DEPENDENCIES = ("libmiopen-dev", "libamdhip64-dev", "libmiopen1-tests")
_RELATIONS = {"<<": lt, "<=": le, "=": eq, ">=": ge, ">>": gt}


@dataclass(frozen=True)
class Selection:
    mirror: Mirror
    suite: str
    version: str
    files: list[SignedFile]


def select(mirror: Mirror, suite: str | None) -> Selection:
    """Selects a suite's MIOpen and its dependencies. With no suite, prefers the tested version, and then the newest."""
    read = cache(partial(Suite, mirror))
    offers, absent = list[tuple[str, deb822.Packages]](), []
    for name in [suite] if suite else SUITES:
        try:
            offers += [(name, package) for package in read(name).named(_LIBRARY)]
        except MissingFileError as error:
            absent.append(error)
        if tested := [offer for offer in offers if not suite and upstream(offer[1]["Version"]) == TESTED]:
            offers, absent = tested, []
            break
    if absent:  # the tested version may be in a suite that this mirror does not carry
        raise absent[0]
    if not offers:
        raise SetupError(f"Debian {suite or 'at ' + mirror.url} has no MIOpen ({_LIBRARY}).")
    name, library = max(offers, key=lambda offer: offer[1].get_version())
    suites = [read(name), read("unstable")] if name == "experimental" else [read(name)]  # experimental is incomplete
    packages = [package for package in _with_dependencies(library, suites) if not _REPLACED.match(package["Package"])]
    packages += [_satisfying(deb822.PkgRelation.parse_relations(name)[0], suites) for name in _WITHOUT_DEPENDENCIES]
    files = [SignedFile(package["Filename"], int(package["Size"]), package["SHA256"]) for package in packages]
    return Selection(mirror, name, library["Version"], files)


def _with_dependencies(first: deb822.Packages, suites: list[Suite]) -> list[deb822.Packages]:
    found, waiting = {first["Package"]: first}, [first]
    while waiting:
        dependent = waiting.pop()
        needs = ", ".join(dependent[field] for field in ("Pre-Depends", "Depends") if field in dependent)
        for alternatives in deb822.PkgRelation.parse_relations(needs) if needs else ():
            if not any(alternative["name"] in found for alternative in alternatives):
                package = _satisfying(alternatives, suites)
                if found.setdefault(package["Package"], package) is package:
                    waiting.append(package)
    return list(found.values())


def _satisfying(alternatives: "list[deb822.PkgRelation.ParsedRelation]", suites: list[Suite]) -> deb822.Packages:
    for wanted in alternatives:
        for package in (package for suite in suites for package in suite.named(wanted["name"])):
            bound = wanted["version"]
            if bound is None or _RELATIONS[bound[0]](version_compare(package["Version"], bound[1]), 0):
                return package
    providers = (package for wanted in alternatives for suite in suites for package in suite.providing(wanted["name"]))
    if provider := next(providers, None):
        return provider
    raise SetupError(
        f"Debian lacks {deb822.PkgRelation.str([alternatives])}, which its MIOpen needs, as happens for some days "
        "while packages move. Try again later, or another suite with --suite."
    )
