from clarity_bench.cli import main

main(prog_name="bench")
