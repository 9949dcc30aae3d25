from scarpwatch.cli import main

main()
