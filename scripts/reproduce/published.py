"""The results that the papers report."""

# Guo, Ouyang, Yuan and Wang (2018), Table 2: analogy accuracy and mean Spearman correlation.
TABLE_2_MEGABYTES = (128, 256, 512, 1024, 2048)
TABLE_2 = {
    "CBOW-p": ((0.364, 0.622), (0.438, 0.634), (0.543, 0.643), (0.660, 0.641), (0.691, 0.647)),
    "CBOW-a": ((0.404, 0.618), (0.513, 0.621), (0.632, 0.637), (0.667, 0.631), (0.712, 0.646)),
    "WordRank": ((0.415, 0.633), (0.518, 0.651), (0.642, 0.657), (0.647, 0.670), (0.685, 0.665)),
    "OptRank": ((0.437, 0.637), (0.542, 0.654), (0.658, 0.675), (0.675, 0.661), (0.718, 0.672)),
}

# Lu and Zhang (2020): ZL-CBOW against CBOW.
ZOLU_SECTION_GAINS = "1.24 to 8.43 points a section (mean 4.14) over windows 2 to 9"
ZOLU_SIZE_GAINS = {100: 4.75, 200: 3.86, 300: 3.75}
ZOLU_EXTRA_TIME = "7 to 10%"
