# BCCD: 364 pictures of blood cells in three classes. Downloads about 8 MB once.
name: bccd
