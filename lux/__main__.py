from lux.cli import main

main()
