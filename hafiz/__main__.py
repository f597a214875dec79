from hafiz.cli import main

main()
