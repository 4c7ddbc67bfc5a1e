from msmtui.cli.dispatch import main

main()
