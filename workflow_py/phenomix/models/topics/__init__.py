"""SS3M and MC3M: each record is a mixture of phenotypes, and each phenotype a distribution over tokens."""
