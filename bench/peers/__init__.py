"""Times Riffle beside other libraries. `./dev peers --help` lists the options."""
