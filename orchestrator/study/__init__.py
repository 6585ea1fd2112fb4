"""From a TOML file to the trials that it declares.

`reading` lays a file, a profile and --set over each other to make a `Study`, whose keys are in
`schema`. `resolve` makes a run's manifest of it, and `checks` refuses what cannot work.
"""
