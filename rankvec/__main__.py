from rankvec.cli.main import main

main()
