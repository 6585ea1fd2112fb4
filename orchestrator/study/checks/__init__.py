"""Before any training: do the settings agree, suit the corpus, take effect and fit in memory?"""
