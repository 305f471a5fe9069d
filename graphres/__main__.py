from graphres.commands import main

main()
