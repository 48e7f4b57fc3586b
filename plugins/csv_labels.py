"""A label format: TensorFlow's object detection CSV, as Roboflow and Kaggle datasets have it.

    filename,width,height,class,xmin,ymin,xmax,ymax
    dog.jpg,640,480,dog,48,240,195,371

With this plugin loaded, such a folder opens like any other: `yolofw data check FOLDER`.
"""

import csv
import io

import yolofw
from yolofw.data.converters import ImageFinder, LabelError, Reading, Source, number, split_named

CORNERS = ("xmin", "ymin", "xmax", "ymax")


@yolofw.converters.register("csv")
class CsvLabels:
    """A CSV file a split, with a row an object and its corners in pixels."""

    def recognises(self, source: Source) -> bool:
        return bool(label_files(source))

    def read(self, source: Source, reading: Reading) -> None:
        reading.sort_classes = True
        find = ImageFinder(source)
        for file in label_files(source):
            images: dict[str, int] = {}
            rows = csv.DictReader(io.StringIO(source.text(file)), restval="")
            try:
                for row in rows:
                    with reading.blaming(file, "bad_row", rows.line_num):
                        picture = find(row["filename"], near=f"{file}/")
                        label = reading.label(row["class"])
                        box = [number(row[corner], corner) for corner in CORNERS]
                        if picture not in images:
                            split = split_named(file, source.root)
                            images[picture] = reading.add_image(picture, file, split)
                        reading.add_object(images[picture], label, box, rows.line_num)
            except csv.Error as error:
                raise LabelError(f"{file} is not valid CSV: {error}") from None


def label_files(source: Source) -> list[str]:
    def columns(file: str) -> list[str]:
        return next(csv.reader(source.head(file).splitlines()), [])

    return [f for f in source.files(".csv") if {"filename", "class", *CORNERS} <= set(columns(f))]
