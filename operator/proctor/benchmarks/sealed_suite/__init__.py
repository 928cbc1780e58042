"""The two folders that `proctor seal` makes, in FrontierChallenge's layout. Harbor suites use it too."""
