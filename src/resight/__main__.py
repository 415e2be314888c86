"""`python -m resight` runs the command line."""

from resight.cli.main import main

raise SystemExit(main())
