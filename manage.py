#!/usr/bin/env python
from crowdweb.cli import main

if __name__ == "__main__":
    main()
