from lobforecast.cli import main

main()
