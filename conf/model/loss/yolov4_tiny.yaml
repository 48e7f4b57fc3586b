defaults: [yolov4, _self_]
average_shared: false
