from pymiopen.cli import main

main()
