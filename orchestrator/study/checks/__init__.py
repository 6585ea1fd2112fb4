"""Before any training: does each setting suit the corpus, take effect, and fit in memory?"""
