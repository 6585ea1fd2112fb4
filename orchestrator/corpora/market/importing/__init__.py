"""From a user's price files and comments to a corpus.

`prices` and `comments` read the files, with `dates`, `words` and `amounts`. `markets` and `history`
settle when each price became known. `inputs` builds the windows at given times, for `build` and
for a trained model alike, from what `recipe` remembers.
"""
