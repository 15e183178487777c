# UNTRIED: this has never run on GitHub. Copy it into your repository with the tests, and set the repository variable
# PYMIOPEN_URL to the Git URL of pymiopen.
name: MIOpen
on: [push, pull_request]

jobs:
  virtual-device:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        target: [gfx90a, gfx942]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install pytest "pymiopen[virtual] @ git+$PYMIOPEN_URL"
        env:
          PYMIOPEN_URL: ${{ vars.PYMIOPEN_URL }}
      - run: pymiopen virtual install
      - run: pytest --miopen-target ${{ matrix.target }}
