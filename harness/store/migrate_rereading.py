class Rereading:
    def __init__(self, workspace):
        pass

    def close(self):
        pass

    def differences(self, run, evaluation):
        return []
