PYTHON ?= python3
BIN := .venv/bin
PACKAGE := pyproject.toml setup.py $(wildcard cdefs/*.h)

# With an AMD GPU, commands run on it, and no ROCm is downloaded. `make test GPU=` uses the virtual device anyway.
# WSL shows any maker's GPU as /dev/dxg, so there ROCm must be installed too.
GPU ?= $(or $(wildcard /dev/kfd),$(and $(wildcard /dev/dxg),$(wildcard $(or $(ROCM_PATH),/opt/rocm))))
# With GPU=nvidia they run on the rig in tests/rig, in an environment that has PyTorch and CuPy for CUDA.
NVIDIA_PYTHON ?= .venv-nvidia/bin/python
ifeq ($(GPU),nvidia)
on_device = PYTHONPATH=tests:$$PYTHONPATH $(NVIDIA_PYTHON) -m rig
READY = $(patsubst %/bin/python,%/ready,$(filter .venv-nvidia/%,$(NVIDIA_PYTHON)))
DEMO_READY = $(READY)
else
on_device = $(if $(GPU),$(1)/python,$(1)/pymiopen virtual run -- python)
READY = .venv/ready
DEMO_READY = .venv-demo/ready
endif
JOBS ?= 8
PYTEST = $(call on_device,$(BIN)) -m pytest
# The tests share the cores, so no thread may spin while it waits.
PARALLEL_PYTEST = OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(PYTEST) -q -n logical --maxprocesses $(JOBS) --dist worksteal

# The virtual device measures nothing unless told to, so these also run in MIOpen's default mode.
CHOOSING_A_SOLVER = tests/ops/conv tests/ops/fusion tests/ops/test_conv_functions.py tests/ops/solvers tests/pytorch \
	--ignore tests/pytorch/test_triton_conv.py
# Only what is imported is compiled, and only once for the hundreds of Pythons that the tests start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo setup lint test test-slow test-large test-hardware test-nvidia soak bench

demo: $(DEMO_READY)
	@$(call on_device,.venv-demo/bin) examples/fused_conv_bias_relu.py

setup: $(READY)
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
	$(if $(GPU),,MIOPEN_FIND_MODE=DYNAMIC_HYBRID $(PARALLEL_PYTEST) -m "not large and not hardware and not in_default_mode" $(CHOOSING_A_SOLVER))

test-large: setup
	$(PYTEST) -m large

test-hardware: $(READY)
	$(PYTEST) -m hardware

ifeq ($(GPU),nvidia)
test-nvidia: setup
	$(PARALLEL_PYTEST) -m "not virtual" $(TESTS)
else
test-nvidia:
	$(MAKE) GPU=nvidia $@
endif

soak: setup
	PYTHONPATH=tests:$$PYTHONPATH $(if $(GPU),$(call on_device,$(BIN)) -m soak --gpu --jobs 1,$(BIN)/python -m soak) $(SOAK)

bench: .venv/ready
	$(BIN)/pymiopen virtual run --skip-kernels -- python benchmarks/host_overhead.py
	$(BIN)/pymiopen virtual run --skip-kernels -- python benchmarks/layer_overhead.py
	$(BIN)/pymiopen virtual run --skip-kernels -- python benchmarks/torch_overhead.py
	$(BIN)/pymiopen virtual run -- python benchmarks/enable_overhead.py
	$(BIN)/pymiopen virtual run -- python benchmarks/solver_check.py
	$(BIN)/pymiopen virtual run --skip-kernels -- python benchmarks/new_sizes.py --host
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

.venv-nvidia/ready: $(PACKAGE)
	$(PYTHON) -m venv .venv-nvidia
	.venv-nvidia/bin/pip install --quiet --no-compile --editable ".[nvidia-rig]"
	@touch $@

.venv-demo/ready: $(PACKAGE)
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable "$(if $(GPU),.,.[virtual])"
	@touch $@
