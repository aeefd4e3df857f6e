from loopd.cli.main import main

main()
