from opwire._cli import main

main(prog_name="opwire")
