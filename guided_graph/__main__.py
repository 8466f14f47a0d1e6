import sys

from guided_graph.cli import main

sys.exit(main())
