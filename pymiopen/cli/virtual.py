"""pymiopen virtual install, run and kernel."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from pymiopen._core.descriptors.sizes import parse_bytes
from pymiopen._virtual import install as builds
from pymiopen._virtual.choosing import build_for, library_from_environment
from pymiopen._virtual.debian.versions import SUITES, caveat
from pymiopen._virtual.launch import VirtualLauncher
from pymiopen._virtual.targets import DEFAULT, find_target
from pymiopen._virtual.tools import host_python
from pymiopen.errors import ArgumentError

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Run the real MIOpen on a GPU that the CPU emulates."
)

TargetName = Annotated[
    str, typer.Option("--target", help="An architecture such as gfx942, or a product such as MI300X.")
]
Suite = Annotated[
    str | None, typer.Option(help="Take this Debian suite's MIOpen, such as unstable, and not the tested one.")
]
Rocm = Annotated[Path | None, typer.Option(help="Use this ROCm installation instead. Untried with AMD's own builds.")]


def _build_name(suite: str | None, rocm: Path | None) -> str | None:
    if suite and rocm:
        raise ArgumentError("Give --suite or --rocm, not both.")
    if suite and suite not in SUITES:
        raise ArgumentError(f"--suite is one of {', '.join(SUITES)}, not {suite!r}.")
    return str(rocm.absolute()) if rocm else suite


@app.command()
def install(
    suite: Suite = None,
    rocm: Rocm = None,
    mirror: Annotated[
        str | None, typer.Option(help="A Debian mirror; by default PYMIOPEN_MIRROR, apt's, or Debian's own.")
    ] = None,
) -> None:
    """Fetch Debian's MIOpen into your cache and build the virtual device. Needs no root."""
    build = builds.install(_build_name(suite, rocm) or builds.BY_VERSION, mirror)
    if not suite:  # a suite's build is installed beside the default one
        builds.choose_default(build.prefix if rocm else None)
    origin = f"Debian's libmiopen1 {build.version}" if build.version else build.name
    print(f"The virtual device is ready, with {origin}, in {build.folder}")
    if build.version and caveat(build.version):
        print(caveat(build.version))


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    command: Annotated[list[str], typer.Argument(help="The command to run, as in: -- python script.py")],
    target: TargetName = DEFAULT,
    suite: Suite = None,
    rocm: Rocm = None,
    memory: Annotated[
        str | None, typer.Option(help="The device's memory, such as '2 GiB'; by default half the host's.")
    ] = None,
    skip_kernels: Annotated[
        bool, typer.Option("--skip-kernels", help="Skip every kernel launch, to measure host overhead.")
    ] = False,
    db: Annotated[Path | None, typer.Option(help="Start with a copy of this user database.")] = None,
) -> None:
    """Run a command on the virtual device, installing it first if need be."""
    gpu, size = find_target(target), None if memory is None else parse_bytes("--memory", memory)
    records = sorted(db.glob("*db.txt")) if db else []
    if db and not records:
        raise ArgumentError(f"{db} is not a folder with a user database.")
    if (name := _build_name(suite, rocm)) and (library := library_from_environment()):
        raise ArgumentError(f"--suite or --rocm names one MIOpen, and PYMIOPEN_LIBRARY={library} another. Unset that.")
    build = builds.install(name) if name else build_for(library_from_environment())
    raise typer.Exit(VirtualLauncher(build, gpu, size, skip_kernels).run(command, records))


@app.command()
def kernel(
    target: TargetName = DEFAULT,
    prefix: Annotated[
        Path | None, typer.Option(help="Register the kernel under this prefix, not for your user.")
    ] = None,
) -> None:
    """Register a Jupyter kernel that runs on the virtual device."""
    from pymiopen._core.extras import optional

    gpu = find_target(target)
    optional("ipykernel", "notebook")
    manager = optional("jupyter_client.kernelspec", "notebook").KernelSpecManager()
    builds.install()
    start = [str(host_python()), "-m", "pymiopen", "virtual", "run", "--target", gpu.product, "--"]
    spec = {
        "argv": [*start, "python", "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": f"Python (virtual {gpu.product}, {gpu.arch})",
        "language": "python",
    }
    name = f"pymiopen-{gpu.arch if find_target(gpu.arch) == gpu else gpu.product.lower()}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.json").write_text(json.dumps(spec, indent=1))
        place = manager.install_kernel_spec(folder, name, user=not prefix, prefix=str(prefix) if prefix else None)
    print(f"Registered the kernel {name} in {place}")
