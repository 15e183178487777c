PYTHON ?= python3
BIN := .venv/bin
PACKAGE := pyproject.toml setup.py $(wildcard cdefs/*.h)

# With an AMD GPU, commands run on it, and no ROCm is downloaded. `make test GPU=` uses the virtual device anyway.
# WSL shows any maker's GPU as /dev/dxg, so there ROCm must be installed too.
GPU ?= $(or $(wildcard /dev/kfd),$(and $(wildcard /dev/dxg),$(wildcard $(or $(ROCM_PATH),/opt/rocm))))
on_device = $(if $(GPU),$(1)/python,$(1)/pymiopen virtual run $(2) -- python)
PYTEST = $(call on_device,$(BIN)) -m pytest
# The tests share the cores, so no thread may spin while it waits.
PARALLEL_PYTEST = OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(PYTEST) -q -n logical --maxprocesses 8 --dist worksteal

# Only what is imported is compiled, and only once for the hundreds of Pythons that the tests start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo setup lint test test-slow test-large test-hardware soak bench

demo: .venv-demo/ready
	@$(call on_device,.venv-demo/bin) examples/fused_conv_bias_relu.py

setup: .venv/ready
	$(if $(GPU),,$(BIN)/pymiopen virtual install)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: setup lint
	$(PARALLEL_PYTEST)

test-slow: setup .venv/timm
	$(if $(GPU),,$(BIN)/pymiopen virtual install --suite unstable)
	$(PARALLEL_PYTEST) -m slow

test-large: setup
	$(PYTEST) -m large

test-hardware: .venv/ready
	$(BIN)/python -m pytest -m hardware

soak: setup
	PYTHONPATH=tests $(BIN)/python -m soak $(if $(GPU),--gpu --jobs 1) $(SOAK)

bench: .venv/ready
	$(BIN)/pymiopen virtual run --skip-kernels -- python benchmarks/host_overhead.py
	$(BIN)/pymiopen virtual run --skip-kernels -- python benchmarks/layer_overhead.py
	$(BIN)/pymiopen virtual run --skip-kernels -- python benchmarks/torch_overhead.py
	$(BIN)/pymiopen virtual run -- python benchmarks/enable_overhead.py
	$(BIN)/pymiopen virtual run -- python benchmarks/solver_check.py
	$(BIN)/python benchmarks/import_time.py
	$(BIN)/python benchmarks/explorer.py
	$(BIN)/python benchmarks/logs.py
	PYTHONPATH=tests $(BIN)/python benchmarks/tracing.py
	$(BIN)/python benchmarks/profiles.py
	$(BIN)/python benchmarks/forecast.py families
	$(BIN)/python benchmarks/forecast.py left-out

.venv/ready: $(PACKAGE)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	@touch $@

# Apart from the rest, as transformers would import its torchvision, which fails beside PyTorch's CPU build.
.venv/timm: | .venv/ready
	$(BIN)/pip install --quiet --no-compile --no-deps --target $@ timm torchvision==0.28.0

.venv-demo/ready: $(PACKAGE)
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable "$(if $(GPU),.,.[virtual])"
	@touch $@
