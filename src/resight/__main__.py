from resight.cli.main import main

raise SystemExit(main())
